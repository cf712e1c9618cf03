-- One row per schedule or queued job.
--
-- Cloudflare reports no success: a retry that works, or a queued job that works, is followed by
-- silence. Once its instance has carried on for two seconds with no error, such a job counts as
-- `executed`, with `confirmed` false.
--
-- schedule_id: The source's own id.
-- instance: The agent instance.
-- callback: The function that it calls.
-- kind: `schedule` or `queue`.
-- status: `pending`, `running`, `executed`, `retrying`, `failed` or `interrupted`, by its latest
--   run, or an earlier one that is still going; or `cancelled`. If it had not run when its scheduler
--   stopped or its process ended cleanly, it is `cancelled`; if the process was lost, `interrupted`.
-- confirmed: False where the status only means "no error since".
-- runs: How many runs were seen, not counting retries; NULL for a queued job that showed none.
-- retries: How many retries were seen.
-- failures: How many runs failed.
-- last_error: The latest error, even if a later run worked.
-- created_at: When it was created.
-- due_at: When its first run was due, if the source says.
-- interval_ms: How often it should run, if the source says.
-- observed_interval_ms: The median time between its runs.
-- last_run_at: When its latest run began.
-- recent_runs: The latest 50 runs, with `seq`, `ts`, `retries` and `outcome` (`ok`, `error`,
--   `interrupted`, or NULL if none was reported).
-- sender: The process that holds it, if its client says.
-- first_seq: Its first event.
-- last_seq: Its latest event.
with judged as (
    select
        _schedules.*,
        not reports_success and millis_between(last_at, active_at) >= 2000 as went_quiet,
        case
            when is_cancelled then 'cancelled'
            when last_step = 'error' then 'failed'
            when last_step = 'complete' and not has_run_under_way then 'executed'
            when last_step = 'create' and (is_stopped or fate = 'ended' or last_at <= destroyed_at) then 'cancelled'
            when last_step = 'interrupt' then 'interrupted'
            when fate is not null and (reports_success or last_step = 'create') then 'interrupted'
            when last_step in ('execute', 'complete') and reports_success then 'running'
            when last_step = 'retry' and not went_quiet then 'retrying'
            when last_step = 'create' and not (kind = 'queue' and went_quiet) then 'pending'
            else 'executed'
        end as status
    from _schedules
    left join _gone_senders using (sender)
    left join _destroyed using (instance)
    join _activity on _activity._key = hash(instance)
)

select
    subject as schedule_id,
    instance, callback, kind, status,
    case status
        when 'executed' then last_step = 'complete'
        when 'retrying' then reports_success
        when 'pending' then kind = 'schedule'
        else true
    end as confirmed,
    if(kind = 'queue', runs, coalesce(runs, 0)) as runs,
    retries, failures, last_error, created_at, due_at, interval_ms, observed_interval_ms,
    last_run_at,
    coalesce(recent_runs, []) as recent_runs,
    sender, first_seq, last_seq
from judged
