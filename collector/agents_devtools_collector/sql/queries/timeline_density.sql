-- The spans in view, counted by the pixel in which they start.
select
    instance,
    epoch_millis(min(started_at)) as ms,
    count(*) as spans,
    bool_or(status = 'error') as has_error
from _spans
where _span_outlasts_clear(_spans, $after)
    and started_at <= at_millis($to) and (ended_at is null or ended_at >= at_millis($from))
    and instance in (select unnest($lanes::varchar[]))
group by instance, epoch_us(greatest(started_at, at_millis($from))) // $pixel_us
