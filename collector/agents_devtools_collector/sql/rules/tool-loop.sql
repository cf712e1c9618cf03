-- One run called the same tool with the same arguments four times or more. Calls whose arguments
-- were not recorded whole are not compared.
--
-- title: A tool is called in a loop
-- severity: warning
-- advice: The model is not getting what it needs from the result. Make the tool say plainly that
--   there is nothing more, or what to change, and limit the steps of a run.
with busy as (
    select run_key, name from _native_spans where kind = 'tool' group by all having count(*) >= 4
),

calls as materialized (
    select
        instance, run_id, span_id, parent_id, name, input, first_seq, duration_ms,
        hash(json_normalize(input)) as arguments
    from _native_spans
    semi join busy using (run_key, name)
    where kind = 'tool' and is_whole(input)
)

select
    instance, run_id,
    name as group_key,
    concat(
        'The tool ', quoted(name), ' was called ', count(*), ' times with the same arguments: ',
        clipped(arg_min(input, first_seq)::varchar)
    ) as summary,
    max(first_seq, 20) as evidence,
    case when count(duration_ms) > 1
        then sum(duration_ms) - arg_min(duration_ms, first_seq) end as wasted_ms
from calls
-- Two instrumentations can each report one call.
anti join calls as outer_call
    on outer_call.run_id = calls.run_id and outer_call.span_id = calls.parent_id
    and outer_call.name = calls.name
group by instance, run_id, name, arguments
having count(*) >= 4
