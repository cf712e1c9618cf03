select
    epoch_millis(min(ts)) as ms,
    count(*) as events,
    bool_or(level = 'error') as has_error
from _events
where seq > coalesce($after, 0) and is_timed(ts) and ($instance is null or instance = $instance)
group by epoch_us(ts) // $pixel_us
