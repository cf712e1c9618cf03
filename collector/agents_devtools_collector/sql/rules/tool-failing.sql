-- In one instance, a tool failed on most of its calls, and at least three times without failing its
-- run.
--
-- title: A tool keeps failing
-- severity: warning
-- advice: The agent carries on without this tool's result, so its answers may be worse with no error
--   to show for it. Fix the tool, or its description if the model calls it wrongly.
with calls as (
    select
        _tool_calls.*,
        status = 'error' as has_failed,
        has_failed and fatal.run_id is null as was_swallowed
    from _tool_calls
    left join (
        select distinct run_id, step_name from _troubled_runs where status = 'error'
    ) as fatal on fatal.run_id = _tool_calls.run_id and step_name = name
    where status in ('ok', 'error')
)

select
    instance,
    arg_max(run_id, last_seq) filter (was_swallowed) as run_id,
    name as group_key,
    concat(
        'The tool ', quoted(name), ' failed in ', format('{:,}', count(*) filter (has_failed)), ' of ',
        counted(count(*), 'call'),
        coalesce(', most recently with: ' || clipped(arg_max(error, last_seq)), '.')
    ) as summary,
    max(last_seq, 20) filter (has_failed) as evidence,
    sum(duration_ms) filter (has_failed) as wasted_ms
from calls
group by instance, name
having count(*) filter (was_swallowed) >= 3 and count(*) filter (has_failed) * 2 > count(*)
