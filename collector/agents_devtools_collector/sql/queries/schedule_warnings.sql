select
    instance,
    payload ->> 'callback' as callback,
    max(try_cast(payload ->> 'count' as bigint)) as count,
    max(seq) as seq
from _events
where is_among(type, ['schedule:duplicate_warning', 'job:backlog_warning'])
    and in_scope(seq, instance, $after, $instance)
group by all
order by seq desc
limit 5
