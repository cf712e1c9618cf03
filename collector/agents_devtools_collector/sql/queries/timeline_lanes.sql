select instance, count(*) over () as total
from (
    select any_value(instance) as instance, min(seq) as seq
    from _events
    where seq > coalesce($after, 0) and is_timed(ts) and is_of_an_instance(type)
        and ($instance is null or instance_key = hash($instance::varchar))
    group by instance_key
    union all
    select instance, first_seq
    from _spans
    where first_seq <= $after and _work_outlasts_clear(_spans, $after) and is_timed(started_at)
        and ($instance is null or instance = $instance)
)
group by instance
order by min(seq)
limit $limit offset $skip
