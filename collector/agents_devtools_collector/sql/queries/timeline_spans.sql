-- The spans in view that are long enough to draw, the longest first.
select
    first_seq as seq, span_id, parent_id, run_id, instance, kind, left(name, 80) as name, status, duration_ms,
    epoch_millis(started_at) as start,
    epoch_millis(ended_at) as end
from _spans
where _span_outlasts_clear(_spans, $after)
    and started_at <= at_millis($to) and (ended_at is null or ended_at >= at_millis($from))
    and instance in (select unnest($lanes::varchar[]))
    and (coalesce(millis_between(started_at, ended_at), 1e15) >= $shortest or first_seq = $selected)
order by first_seq = $selected desc, millis_between(started_at, ended_at) desc nulls first, first_seq
limit $limit
