-- What the waterfall adds to the spans of a run, for those of which there is something to say.
with members as materialized (
    select first_seq, last_seq, run_id, span_id, parent_id, kind, name, status, input, started_at, ended_at, duration_ms, sender
    from _spans where run_id = $run
),

cut_off as materialized (from members where status = 'interrupted' and duration_ms is null),

signs as (
    select sender, started_at as ts from members
    union all select sender, ended_at from members anti join cut_off using (first_seq)
    union all select sender, ts from _events where seq in (select last_seq from cut_off)
),

-- An interruption may be noticed long after the last sign of life.
alive as (
    select first_seq, epoch_millis(greatest(ts, started_at)) as alive_until
    from cut_off
    asof left join signs on coalesce(cut_off.sender, '') = coalesce(signs.sender, '') and cut_off.ended_at > signs.ts
)

select first_seq as seq, self_ms, retry, not is_critical as is_aside, alive_until
from _timing('members')
left join alive using (first_seq)
where coalesce(self_ms, retry, alive_until) is not null or not is_critical
