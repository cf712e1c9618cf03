-- The findings of one schedule, worst first.
select * exclude (run_ids, schedule_ids)
from (select *, row_number() over () as place from findings)
where instance = $of and list_contains(schedule_ids, $schedule)
order by place
