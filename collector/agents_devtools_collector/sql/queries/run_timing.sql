-- What the waterfall adds to the spans of a run, for those of which there is something to say.
with members as materialized (
    select first_seq, run_id, span_id, parent_id, kind, name, status, input, started_at, ended_at, duration_ms
    from _spans where run_id = $run
)

select first_seq as seq, self_ms, retry, not is_critical as is_aside
from _timing('members')
where coalesce(self_ms, retry) is not null or not is_critical
