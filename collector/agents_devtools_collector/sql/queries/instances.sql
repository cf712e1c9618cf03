-- In order of appearance, so that the list holds still while events arrive.
select instance, count(*) as events, count(*) filter (level = 'error') as errors, count(*) over () as total
from _events
where seq > coalesce($after, 0) and is_of_an_instance(type)
group by instance
having $search is null or names_instance(instance, $search)
qualify row_number() over (order by errors = 0, min(seq)) <= 100 or instance = $instance
order by min(seq)
