-- A recovery failed, or used up its attempts. If its run failed for the same cause, the run's finding
-- tells of the attempts instead. It is no finding if a model call's retries ran out and the run's next
-- call to succeed had the same prompt, as after a fallback to another model.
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
