-- The latest run of a schedule or queued job failed, and it was not cancelled.
--
-- title: A schedule failed
-- severity: error
-- advice: Fix the error in the callback. A one-off job that has used up its retries does not run
--   again, so schedule it anew if its work is still needed.
--
-- @reads schedule:create schedule:execute schedule:retry schedule:error schedule:complete
-- @reads schedule:interrupt schedule:cancel schedule:stop schedule:skip
-- @reads queue:create queue:retry queue:error
-- @needs _schedules where last_step = 'error'
select
    instance,
    [subject] as schedule_ids,
    concat_ws(':', kind, callback, last_error) as group_key,
    concat(
        if(kind = 'queue', 'The queued job ', 'The schedule '), quoted(coalesce(callback, subject)),
        ' failed',
        case when recent_runs[-1].retries > 0
            then ' after ' || counted(recent_runs[-1].retries + 1, 'attempt') end,
        coalesce(': ' || clipped(last_error), '.')
    ) as summary,
    [last_run.end_seq] as evidence
from _schedules
where last_step = 'error' and not is_cancelled
