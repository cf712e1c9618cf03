-- `is_packed` must be the first column, so that `read_json` knows to expand the row's references.
select
    packed_bytes is not null as is_packed,
    seq, payload -> 'snapshot' as snapshot, payload -> 'delta' as delta, count(*) over () as total
from _events
where seq >= $since and type = 'state:update' and run_id = $run
order by seq
limit 30
