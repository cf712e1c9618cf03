-- One row per schedule or queued job.
--
-- Cloudflare reports no success: a retry that works, or a queued job that works, is followed by
-- silence. Once its instance has carried on for two seconds with no error, such a job counts as
-- `executed`, with `confirmed` false. Its schedules are stored, so they outlive the process.
--
-- schedule_id: The source's own id.
-- instance: The agent instance.
-- callback: The function that it calls.
-- kind: `schedule` or `queue`.
-- status: The state of its latest run, or of an earlier run that is still going: `pending`,
--   `running`, `executed`, `retrying`, `failed` or `interrupted`. A removed or paused job is
--   `cancelled` once no run is going. After a shutdown or a clean exit, a job that never ran is
--   `cancelled`, and a recurring job keeps the status of its last run and gets a `stop_reason`. If
--   the process was killed, both are `interrupted`, unless they had failed. If its last events are
--   missing, the status is `unknown`.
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
-- recurs: Whether it runs more than once, as its source says or three runs show.
-- running: How many of its runs are going; NULL if the source does not report their ends.
-- running_since: When the oldest of those began. APScheduler counts from when it queued the run.
-- last_duration_ms: How long its latest run lasted, if both ends were reported.
-- skips: How many runs were skipped because earlier ones were still going.
-- stop_reason: Why it will not run again although it was to: `cancelled`, `paused`, `scheduler`
--   (which was paused or shut down) or `destroyed` (its agent); or its process `ended`, was `lost`,
--   is `unheard` since the collector restarted, or left its last events `unsent`.
-- stopped_at: When that happened, or was noticed.
with held as (
    select
        first_seq,
        sum(open_runs) filter (fate is null)::bigint as open_runs,
        min(run_at) filter (fate is null and open_runs > 0) as running_since,
        bool_or(fate is null and not is_stopped) as is_held,
        arg_max({'fate': fate, 'ts': gone_at}, gone_seq) filter (not is_stopped) as last_to_go
    from _schedule_holders
    group by first_seq
),

judged as (
    select
        _schedules.*, open_runs, running_since, destroyed_at,
        not reports_success and millis_between(last_at, active_at) >= 2000 as went_quiet,
        fate is not null and (holders[-1].open_runs > 0 or (reports_success and last_step = 'retry')) as was_cut_off,
        -- Another worker may have outlived the one that reported last.
        recurs and last_to_go.ts > gone_at as was_last_held_elsewhere,
        case
            when was_cut_off then fate
            when is_cancelled then if(is_paused, 'paused', 'cancelled')
            when not recurs and last_step is distinct from 'create' then null
            when last_at <= destroyed_at then 'destroyed'
            when recurs and is_held then null
            when is_stopped then 'scheduler'
            when was_last_held_elsewhere then last_to_go.fate
            else fate
        end as stop_reason,
        if(was_last_held_elsewhere and not was_cut_off, last_to_go.ts, gone_at) as left_at,
        case
            when last_step = 'error' and not is_cancelled then 'failed'
            when open_runs > 0 then if(last_step = 'retry', 'retrying', 'running')
            when stop_reason in ('cancelled', 'paused') then 'cancelled'
            when stop_reason = 'unsent' or last_step is null then 'unknown'
            when was_cut_off or last_step = 'interrupt' or stop_reason in ('lost', 'unheard') then 'interrupted'
            when stop_reason is not null and recurs and runs > 0
                then case last_run.step when 'error' then 'failed' when 'interrupt' then 'interrupted' else 'executed' end
            when stop_reason is not null then 'cancelled'
            when last_step = 'execute' and reports_success then 'interrupted'
            when last_step = 'retry' and not went_quiet then 'retrying'
            when last_step = 'create' and not (kind = 'queue' and went_quiet) then 'pending'
            else 'executed'
        end as status
    from _schedules
    left join held using (first_seq)
    left join _gone_senders using (sender)
    left join _destroyed using (instance)
    join _activity on _activity._key = hash(instance)
)

select
    subject as schedule_id,
    instance, callback, kind, status,
    case status
        when 'executed' then if(stop_reason is null, last_step, last_run.step) = 'complete'
        when 'retrying' then reports_success
        when 'pending' then kind = 'schedule'
        else true
    end as confirmed,
    if(kind = 'queue', runs, coalesce(runs, 0)) as runs,
    retries, failures, last_error, created_at, due_at, interval_ms, observed_interval_ms,
    last_run_at,
    coalesce(recent_runs, []) as recent_runs,
    sender, first_seq, last_seq, recurs,
    case when reports_success then coalesce(open_runs, 0) end as running,
    running_since,
    last_run.duration_ms as last_duration_ms,
    skips, stop_reason,
    case
        when stop_reason in ('cancelled', 'paused') then cancelled_at
        when stop_reason = 'scheduler' then stopped_at
        when stop_reason = 'destroyed' then destroyed_at
        when stop_reason is not null then left_at
    end as stopped_at
from judged
