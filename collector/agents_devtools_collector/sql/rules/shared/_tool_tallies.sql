-- How each tool fared in each run. A failure was swallowed if it did not fail the run.
--
-- @per run
-- @kept
with calls as (
    select
        _tool_calls.*,
        status = 'error' as has_failed,
        has_failed and fatal.run_id is null as was_swallowed
    from _tool_calls
    left join (
        select distinct run_id, step_name from _troubled_runs where status = 'error'
    ) as fatal on fatal.run_id = _tool_calls.run_id and step_name = name
    where status in ('ok', 'error') and not replayed
)

select
    hash(run_id) as _key, instance, name,
    count(*) as calls,
    count(*) filter (has_failed) as failures,
    count(*) filter (was_swallowed) as swallowed,
    case when swallowed > 0 then {
        'run_id': run_id,
        'last_error': clipped(arg_max(error, last_seq)),
        'evidence': max(last_seq, 20) filter (has_failed),
        'wasted_ms': sum(duration_ms) filter (has_failed)
    } end as details
from calls
group by instance, run_id, name
