-- The events in view, gathered by the pixel. Those of spans are drawn as the spans.
with lanes as (
    select instance, hash(instance) as instance_key from unnest($lanes::varchar[]) as given (instance)
),

-- Only numbers are aggregated, for speed. The lowest rank is the earliest event of the worst level.
marks as (
    select
        instance_key,
        epoch_millis(min(ts)) as ms,
        count(*) as events,
        min(seq + (enum_code(level)::bigint << 54)) as rank,
        any_value(type) as type
    from _events
    where seq > coalesce($after, 0)
        and ts between at_millis($from) and at_millis($to)
        and instance_key in (select instance_key from lanes)
        and not is_of_span
    group by instance_key, epoch_us(ts) // $pixel_us
)

select
    instance, ms, events,
    rank % (1::bigint << 54) as seq,
    enum_range(null::_level)[1 + (rank >> 54)] as level,
    case when events = 1 then left(type, 80) end as type
from marks
join lanes using (instance_key)
