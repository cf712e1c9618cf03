-- How many groups of `schedule_groups` come before that of the schedule $selected.
select row_number() over (order by is_internal_callback(label), min(first_seq)) - 1 as place, bool_or(first_seq = $selected) as holds
from (
    select first_seq, coalesce(callback, '?') as label from schedules
    where _schedule_outlasts_clear(schedules, $after) and ($instance is null or instance = $instance)
)
group by label
qualify holds
