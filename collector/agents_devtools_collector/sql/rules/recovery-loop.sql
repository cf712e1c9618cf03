-- One recovery has reached ten attempts, counted from its events and not from their `attempt`
-- field.
--
-- title: A recovery goes round in circles
-- severity: warning
-- advice: Check that the count of attempts survives a restart, so that the limit can be reached,
--   and that the recovery does not itself cause the failure that it recovers from.
--
-- @per run
-- @needs incidents
select
    instance, run_id,
    '' as group_key,
    concat(
        'The recovery ', quoted(incident_id), ' has made ', counted(attempts, 'attempt'),
        case when attempts > max_attempts then ', although its limit is ' || max_attempts end,
        if(status = 'active', ', and has not ended.', '.')
    ) as summary,
    list_transform(list_filter(steps, lambda step: step.step = 'attempt'), lambda step: step.seq)
        as evidence,
    case when is_timed(started_at) then millis_between(started_at, steps[-1].ts) end as wasted_ms
from incidents
where attempts >= 10
