select seq, payload -> 'snapshot' as snapshot, payload -> 'delta' as delta, count(*) over () as total
from _events
where seq >= $since and type = 'state:update' and run_id = $run
order by seq
limit 30
