select first_seq, instance, status, left(error, 500) as error, started_at, duration_ms
from _spans
where kind = 'turn' and _work_outlasts_clear(_spans, $after) and ($instance is null or instance = $instance)
    and first_seq < coalesce($before, 1e18::bigint)
order by first_seq desc
limit $limit
