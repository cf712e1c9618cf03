-- Where a replay stands at $seq, and the events on either side.
select
    count(*) filter (seq <= $seq) as shown,
    count(*) as total,
    max(seq) filter (seq <= $seq) as seq,
    min(seq) as first,
    min(seq) filter (seq > $seq) as next,
    epoch_millis(max(ts) filter (seq <= $seq)) as ms,
    coalesce(arg_max(seq, seq, 2) filter (seq <= $seq), [])[2] as previous
from _events
where seq > coalesce($after, 0)
