select *
from (
    select count(*) as events, count(*) filter (level = 'error') as errors
    from _events
    where seq > coalesce($after, 0)
), (
    -- The tabs that have something in them. Open work stays after Clear, so earlier events count too.
    select list(distinct case
        when is_of_a_run(type) then 'runs'
        when regexp_matches(type, '^(chat:)?recovery:') then 'recovery'
        when regexp_matches(type, '^(schedule|queue):') then 'schedules'
        when type in ('connect', 'disconnect') then 'connections'
    end) || if(bool_or(starts_with(type, 'chat:turn:')), ['recovery'], []) as filled
    from (select distinct type from _events)
), (
    select
        sum(events) filter (place = 'client')::bigint as dropped,
        sum(events) filter (place = 'refused')::bigint as refused,
        sum(coalesce(events, 1)) filter (place = 'missing')::bigint as missing,
        sum(try_cast(reasons ->> 'unreadable lines' as bigint))::bigint as unreadable,
        count(*) filter (place = 'client' and events is null) as uncounted_drops,
        count(*) filter (place = 'refused' and events is null) as refused_bodies
    from losses
)
