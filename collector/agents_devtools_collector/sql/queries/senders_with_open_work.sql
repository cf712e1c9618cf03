select distinct sender
from (
    select sender from spans where status = 'running' or waiting_for = 'breakpoint'
    union all
    select sender from connections where status = 'open'
    union all
    select sender from incidents where status = 'active'
    union all
    select sender from schedules
    where status in ('pending', 'running', 'retrying') or (interval_ms > 0 and status <> 'cancelled')
)
anti join _gone_senders using (sender)
where sender in (select unnest($senders::varchar[]))
