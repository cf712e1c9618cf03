-- The last event that is due by the time $ms, and when the one after it is due.
with upcoming as (
    select seq, epoch_millis(ts) as ms
    from _events
    where seq > $seq and ts > at_millis($ms)
    order by seq
    limit 1
)

select
    max(seq) as seq,
    (select ms from upcoming) as next_ms
from _events
where seq >= $seq and seq < coalesce((select seq from upcoming), 1e18::bigint)
