-- What the built-in rules share. All of it is temporary: it ends with the cursor that runs them.
create temp table _occurrences (
    rule varchar, summary varchar, evidence bigint[], instance varchar, run_id varchar,
    schedule_ids varchar[], group_key varchar, severity varchar, wasted_ms double,
    wasted_tokens bigint, wasted_usd double
);

-- The runs that did not simply succeed, with the step at which each turned.
create temp table _troubled_runs as
select
    runs.* exclude (input, output, counted_spans),
    hash(runs.input) as prompt,
    runs.input is not null as has_prompt,
    coalesce(
        runs.input_tokens + runs.output_tokens, runs.input_tokens, runs.output_tokens
    ) as tokens,
    case when step.parent_id is not null
        then concat_ws(' ', if(step.kind = step.name, 'step', step.kind), '"' || left(step.name, 80) || '"') end as step,
    step.last_seq as step_seq
from runs
left join (
    select run_id, span_id, parent_id, kind, name, first_seq, last_seq from _native_spans
    where status <> 'ok'
    union all
    select run_id, span_id, run_id, 'step', name, first_seq, last_seq from _cloudflare_steps
) as step
    on step.run_id = runs.run_id and step.span_id = cause_span_id
    and step.first_seq between runs.first_seq and runs.last_seq
where runs.status not in ('ok', 'cancelled');

-- When each instance was first and last heard.
create temp table _clocks as
select
    instance_key, min(ts) as first_at, max(ts) as active_at,
    arg_max(seq, moment(ts, seq)) as active_seq
from _events
where seq <= getvariable('last_seq')
group by instance_key;

create temp macro clipped(text) as
    if(length(text) > 300, left(text, 299) || '…', text);

create temp macro quoted(text) as '"' || left(text, 80) || '"';

create temp macro counted(number, noun) as
    format('{:,} {}{}', number::bigint, noun, if(number = 1, '', 's'));

create temp macro lasting(millis) as case
    when millis < 1000 then format('{:.0f} ms', millis::double)
    when millis < 120000 then format('{:.0f} s', millis / 1000)
    when millis < 7200000 then format('{:.0f} min', millis / 60000)
    else format('{:.1f} h', millis / 3600000)
end;

-- Arguments that were hidden, cut or replaced by a placeholder may differ where we cannot see.
create temp macro is_whole(input) as
    input is not null and not regexp_matches(input::varchar, '(?i)redacted|"<[^"<>]*>"|…\(truncated\)');
