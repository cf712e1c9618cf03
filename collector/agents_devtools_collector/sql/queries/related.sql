-- The spans, incidents, schedules and connections that an event is part of.
select if(kind = 'turn', 'turn', 'span') as kind, first_seq, run_id
from spans
where instance = $instance and $seq between first_seq and last_seq
    and (span_id = $subject or (kind = 'turn' and $subject is null))
union all
select 'incident', first_seq, run_id
from incidents
where instance = $instance and incident_id = $subject
union all
select 'schedule', first_seq, null
from schedules
where instance = $instance and schedule_id = $subject
union all
select 'connection', first_seq, null
from connections
where $seq in (first_seq, last_seq)
