-- One row per schedule and process that has held it, with that process's `fate` if it is gone.
--
-- The `run_` columns tell of its oldest open run, or else its latest. `run_skips` is how many runs
-- it has skipped since that one began.
select held.*, fate, why_gone, gone_seq, gone_at
from (
    select first_seq, instance, subject, callback, recurs, interval_ms, is_cancelled, unnest(holders, max_depth := 2)
    from _schedules
    where holders is not null
) as held
left join _gone_senders using (sender)
