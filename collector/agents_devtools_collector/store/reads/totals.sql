select
    count(*) as events,
    count(*) filter (level = 'error') as errors,
    (select sum(events)::bigint from losses where place = 'client') as dropped,
    (select sum(events)::bigint from losses where place = 'refused') as refused,
    (select count(*) from losses where events is null) as refused_bodies
from _events
where seq > coalesce($after, 0)
