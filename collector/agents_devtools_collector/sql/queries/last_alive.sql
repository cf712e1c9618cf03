-- The last sign of life for each span of $runs that was cut off. That may be noticed much later.
with members as materialized (
    select first_seq, last_seq, run_id, status, started_at, ended_at, duration_ms, coalesce(sender, '') as sender
    from _spans where run_id in (select unnest($runs::varchar[]))
),

cut_off as materialized (from members where status = 'interrupted' and duration_ms is null),

signs as (
    select run_id, sender, started_at as ts from members
    union all select run_id, sender, ended_at from members anti join cut_off using (first_seq)
    union all select cut_off.run_id, cut_off.sender, ts from cut_off join _events on seq = last_seq
)

select first_seq as seq, epoch_millis(greatest(ts, started_at)) as alive_until
from cut_off
asof left join signs on cut_off.run_id = signs.run_id and cut_off.sender = signs.sender and cut_off.ended_at > signs.ts
