select any_value(instance) as instance, count(*) over () as total
from _events
where seq > coalesce($after, 0) and is_timed(ts) and is_of_an_instance(type)
    and ($instance is null or instance_key = hash($instance::varchar))
group by instance_key
order by min(seq)
limit $limit offset $skip
