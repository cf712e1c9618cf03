-- The events in view, gathered by the pixel. Those of spans are drawn as the spans.
select
    instance,
    epoch_millis(min(ts)) as ms,
    count(*) as events,
    coalesce(min(seq) filter (level = 'error'), min(seq) filter (level = 'warn'), min(seq)) as seq,
    case when bool_or(level = 'error') then 'error' when bool_or(level = 'warn') then 'warn' else 'info' end
        as level,
    left(min(type), 80) as type
from _events
where seq > coalesce($after, 0)
    and ts between at_millis($from) and at_millis($to)
    and instance in (select unnest($lanes::varchar[]))
    and not starts_with(type, 'span:')
group by instance, epoch_us(ts) // $pixel_us
