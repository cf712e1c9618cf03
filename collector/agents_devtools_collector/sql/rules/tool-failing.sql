-- In one instance, a tool failed on most of its calls, and at least three times without failing its
-- run. A call that a replay served is not counted, since it did not run.
--
-- title: A tool keeps failing
-- severity: warning
-- advice: The agent carries on without this tool's result, so its answers may be worse with no error
--   to show for it. Fix the tool, or its description if the model calls it wrongly.
--
-- @needs _tool_tallies where swallowed > 0
with failing as (
    select instance, name, sum(calls) as all_calls, sum(failures)::bigint as all_failures
    from _tool_tallies
    group by instance, name
    having sum(swallowed) >= 3 and all_failures * 2 > all_calls
)

select
    own.instance, run_id,
    own.name as group_key,
    concat(
        'The tool ', quoted(own.name), ' failed in ', format('{:,}', all_failures), ' of ',
        counted(all_calls, 'call'), coalesce(', most recently with: ' || last_error, '.')
    ) as summary,
    concat(
        'In this run, the tool ', quoted(own.name), ' failed in ', format('{:,}', failures), ' of ',
        counted(calls, 'call'), coalesce(', most recently with: ' || last_error, '.')
    ) as run_summary,
    evidence, wasted_ms
from (select *, unnest(details) from _tool_tallies where swallowed > 0) as own
join failing on failing.instance = own.instance and failing.name is not distinct from own.name
