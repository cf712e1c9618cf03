-- Text that has streamed since $since. It comes straight from the events, to show it at once.
select seq, subject as span_id, payload ->> 'text' as text, payload ->> 'reasoning' as reasoning
from _events
where seq > $since and type = 'span:delta' and run_key = hash($run::varchar) and run_id = $run
order by seq
limit 2000
