-- Retried work failed or ran out of attempts. If the run failed for the same reason, only
-- `run-failed` is reported, and it mentions the attempts. Nothing is reported if the run's next
-- successful model call had the same prompt, as after a fallback to another model.
--
-- title: A recovery failed
-- severity: error
-- advice: The work was given up, so its user got no complete answer. Fix what made the attempts
--   fail; allowing more of them helps only if the cause passes by itself.
--
-- @per run
-- @needs incidents
select
    instance, run_id,
    concat_ws(':', coalesce(failure, 'other'), status, reason) as group_key,
    outcome || coalesce(': ' || clipped(reason), '.') as summary,
    advice,
    list_transform(steps, lambda step: step.seq) as evidence,
    case when len(steps) > 1 and is_timed(started_at) then amount(duration_ms) end as wasted_ms
from (
    -- The advice is about model calls, and other work may have been retried.
    select *, case when starts_with(incident_id, 'retry-') then failure_in(reason) end as failure
    from _unmended_recoveries
    where ended_run is null
)
left join _advice using (failure)
