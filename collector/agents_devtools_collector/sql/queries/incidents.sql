select
    first_seq, incident_id, instance, status, attempts, max_attempts, kind, started_at, duration_ms,
    left(reason, 500) as reason,
    left(partial_text, 2000) as partial_text,
    len(steps) as step_count,
    if(len(steps) > 20, steps[:5] || steps[-15:], steps) as steps
from incidents
where _work_outlasts_clear(incidents, $after) and ($instance is null or instance = $instance)
    and first_seq < coalesce($before, 1e18::bigint)
order by first_seq desc
limit $limit
