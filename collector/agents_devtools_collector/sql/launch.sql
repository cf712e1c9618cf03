-- What one command of `run` did, as JSON. The id of each of its senders starts with $launch.
with own_events as (
    select seq, type from events
    where starts_with(sender, $launch)
        or (starts_with(type, 'devtools:client:') and starts_with(subject, $launch))
        or seq in (select seq from losses where starts_with(sender, $launch))
),

own_runs as (
    select
        run_id, name, status, duration_ms, input_tokens, output_tokens, cost_usd, first_seq, incomplete, edited,
        errors, unpriced, estimated_input_tokens + estimated_output_tokens as estimated_tokens, estimated_cost_usd,
        left(input, 200) as input, left(coalesce(cause, error), 300) as error,
        case when status in ('error', 'interrupted') then 2 when status = 'ok' then 0 else 1 end as concern,
        unreported > 0 or incomplete or status = 'running' as are_tokens_partial,
        are_tokens_partial or unpriced > 0 as is_cost_partial
    from _runs
    where run_id in (select run_id from _spans where starts_with(sender, $launch))
),

own_evidence as (
    select list(seq) as seqs from own_events
    where seq in (select unnest(evidence) from _findings_by_run where run_id is null)
),

-- Outside a run, one occurrence may add up several commands. Its words and sums are then left out.
own_parts as (
    select
        * replace (
            list_sort(own_seqs) as evidence, if(is_whole, summary, title || '.') as summary,
            if(is_whole, wasted_ms, null) as wasted_ms, if(is_whole, wasted_tokens, null) as wasted_tokens,
            if(is_whole, wasted_usd, null) as wasted_usd
        )
    from (
        select
            *,
            if(run_id is null, list_intersect(evidence, seqs), evidence) as own_seqs,
            run_id is not null or (len(own_seqs) = len(evidence) and len(evidence) < 20) as is_whole
        from _findings_by_run, own_evidence
    )
    where if(run_id is null, len(own_seqs) > 0, run_id in (select run_id from own_runs))
),

-- Where no other command has a run, a summary that adds up an instance's runs is this command's own.
unshared as (
    select rule, severity, instance, group_key, summary from findings
    where run_id in (select run_id from own_runs)
        and instance not in (select instance from _runs anti join own_runs using (run_id))
),

own_findings as (
    select
        rule, severity, instance, group_key,
        coalesce(any_value(unshared.summary), arg_max(own_parts.summary, coalesce(evidence[-1], 0))) as summary,
        arg_max_null(run_id, coalesce(evidence[-1], 0)) as run_id,
        arg_max(advice, coalesce(evidence[-1], 0)) as advice,
        list_sort(list_distinct(flatten(list(evidence))))[-20:] as evidence,
        sum(occurrences)::bigint as occurrences,
        sum(wasted_ms) as wasted_ms,
        try_cast(sum(wasted_tokens) as bigint) as wasted_tokens,
        sum(wasted_usd) as wasted_usd
    from own_parts
    left join unshared using (rule, severity, instance, group_key)
    group by rule, severity, instance, group_key
),

gaps as (
    select count(*) > 0 as has_gap from losses
    where seq in (select seq from own_events)
        or (place = 'discarded' and seq > (select min(seq) from own_events))
)

select to_json({
    'events': (select count(*) from own_events),
    'runs': count(*),
    'has_activity': count(*) > 0 or exists (from own_events where regexp_matches(type, '^(schedule:|queue:|recovery:|connect$)')),
    'input_tokens': sum(input_tokens),
    'output_tokens': sum(output_tokens),
    'cost_usd': round(sum(cost_usd), 12),
    'unpriced': sum(unpriced),
    'estimated_tokens': sum(estimated_tokens),
    'estimated_cost_usd': if(count(estimated_cost_usd) = count(estimated_tokens), sum(estimated_cost_usd), null),
    'are_tokens_partial': coalesce(bool_or(are_tokens_partial), false) or (from gaps),
    'is_cost_partial': coalesce(bool_or(is_cost_partial), false) or (from gaps),
    'failed_runs': count(*) filter (concern = 2),
    'unanswered_runs': count(*) filter (status = 'unanswered'),
    'shown_runs': coalesce(max_by(own_runs, (concern, first_seq), 10), []),
    'findings': (
        select coalesce(list(own_findings order by occurrences desc, evidence[-1] desc, rule, instance), [])
        from own_findings
    )
})
from own_runs
