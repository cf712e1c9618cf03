-- The `first_seq` of the row that has this id. The page identifies rows by it.
select min(first_seq) as first_seq
from (
    select first_seq from spans where $kind in ('span', 'parent') and span_id = $id
    union all
    select first_seq from spans where $kind = 'run' and run_id = $id
    union all
    select first_seq from incidents where $kind = 'incident' and incident_id = $id
    union all
    select first_seq from schedules where $kind = 'schedule' and schedule_id = $id
    union all
    select first_seq from connections where $kind = 'connection' and connection_id = $id
)
