-- In order of appearance, so that the list holds still while events arrive.
with counted as (
    select instance, count(*) as events, count(*) filter (level = 'error') as errors, min(seq) as first
    from _events
    where seq > coalesce($after, 0)
    group by instance
)

select instance, events, errors, count(*) over () as total
from counted
where $search is null or names_instance(instance, $search)
qualify row_number() over (order by errors = 0, first) <= 100 or instance = $instance
order by first
