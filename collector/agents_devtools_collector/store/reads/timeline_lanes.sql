select instance, count(*) over () as total
from _events
where seq > coalesce($after, 0) and is_timed(ts) and ($instance is null or instance = $instance)
group by instance
order by min(seq)
limit $limit offset $skip
