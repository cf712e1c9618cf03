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
),

by_run as (
    select
        instance, run_id, name,
        count(*) as calls,
        count(*) filter (has_failed) as failures,
        count(*) filter (was_swallowed) as swallowed,
        arg_max(error, last_seq) as last_error,
        max(last_seq, 20) filter (has_failed) as evidence,
        sum(duration_ms) filter (has_failed) as wasted_ms
    from calls
    group by instance, run_id, name
)

select
    instance, run_id,
    name as group_key,
    concat(
        'The tool ', quoted(name), ' failed in ', format('{:,}', (sum(failures) over tool)::bigint), ' of ',
        counted(sum(calls) over tool, 'call'), coalesce(', most recently with: ' || clipped(last_error), '.')
    ) as summary,
    concat(
        'In this run, the tool ', quoted(name), ' failed in ', format('{:,}', failures), ' of ',
        counted(calls, 'call'), coalesce(', most recently with: ' || clipped(last_error), '.')
    ) as run_summary,
    evidence, wasted_ms
from by_run
window tool as (partition by instance, name)
qualify swallowed > 0 and sum(swallowed) over tool >= 3 and sum(failures) over tool * 2 > sum(calls) over tool
