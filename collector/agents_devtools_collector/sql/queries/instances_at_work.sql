-- The instances that had work open at the Clear, which may have sent nothing since.
select instance, 0 as events, 0 as errors
from (
    select instance, first_seq from _spans where _work_outlasts_clear(_spans, $after)
    union all select instance, first_seq from incidents where _work_outlasts_clear(incidents, $after)
    union all select instance, first_seq from schedules where _schedule_outlasts_clear(schedules, $after)
    union all select instance, first_seq from connections where _connection_outlasts_clear(connections, $after)
)
where first_seq <= $after and ($search is null or names_instance(instance, $search))
group by instance
order by min(first_seq)
limit 100
