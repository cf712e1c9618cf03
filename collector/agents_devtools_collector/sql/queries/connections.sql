select first_seq, connection_id, instance, status, close_code, abnormal,
    left(reason, 300) as reason, opened_at, closed_at, lost_at, duration_ms
from connections
where _connection_outlasts_clear(connections, $after) and ($instance is null or instance = $instance)
    and first_seq < coalesce($before, 1e18::bigint)
order by first_seq desc
limit $limit
