-- A recovery failed, or used up its attempts.
--
-- title: A recovery failed
-- severity: error
-- advice: The work was given up, so its user got no complete answer. Fix what made the attempts
--   fail; allowing more of them helps only if the cause passes by itself.
select
    instance, run_id,
    concat_ws(':', status, reason) as group_key,
    concat(
        if(status = 'exhausted', 'Recovery gave up', 'Recovery failed'),
        case when attempts > 0 then ' after ' || counted(attempts, 'attempt') end,
        coalesce(': ' || clipped(reason), '.')
    ) as summary,
    list_transform(steps, lambda step: step.seq) as evidence,
    case when len(steps) > 1 and is_timed(started_at) then amount(duration_ms) end as wasted_ms
from incidents
where status in ('failed', 'exhausted')
