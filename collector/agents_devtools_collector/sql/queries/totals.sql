select *
from (
    select count(*) as events, count(*) filter (level = 'error') as errors
    from _events
    where seq > coalesce($after, 0)
), (
    select
        sum(events) filter (place = 'client')::bigint as dropped,
        sum(events) filter (place = 'refused')::bigint as refused,
        count(*) filter (place = 'client' and events is null) as uncounted_drops,
        count(*) filter (place = 'refused' and events is null) as refused_bodies
    from losses
)
