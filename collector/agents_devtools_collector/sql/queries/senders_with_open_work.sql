select distinct sender
from (
    select sender from spans where status = 'running' or waiting_for = 'breakpoint'
    union all
    select sender from connections where status = 'open'
    union all
    select sender from incidents where status = 'active'
    union all
    select sender from schedules where status in ('pending', 'retrying')
    union all
    select sender from _schedule_holders where open_runs > 0 or (recurs and not is_stopped and not is_cancelled)
)
anti join _gone_senders using (sender)
where sender in (select unnest($senders::varchar[]))
