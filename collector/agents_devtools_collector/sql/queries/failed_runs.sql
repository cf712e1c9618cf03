-- Those of $runs that failed or were interrupted, each with the process that began it.
select run_id, arg_min(sender, spans.first_seq) as sender
from _runs as runs
join _spans as spans using (run_id)
where run_id in (select unnest($runs::varchar[])) and runs.status in ('error', 'interrupted')
group by run_id
