-- One row per schedule or queued job, as its own events tell it.
--
-- `last_step` is that of its latest run, or `create` if it has been set again since. `holders` has
-- an item for each process that has held it, since a restart or a second worker uses the same id.
--
-- @per subject
-- @long_lived
-- @reads schedule:create schedule:execute schedule:retry schedule:error schedule:complete
-- @reads schedule:interrupt schedule:cancel schedule:stop schedule:skip
-- @reads queue:create queue:retry queue:error
with parts as (
    select
        _key, seq, ts, instance, subject, if(isolate, null, sender) as sender,
        split_part(type, ':', 1) as kind,
        split_part(type, ':', 2) as step,
        step in ('complete', 'error', 'interrupt') as is_outcome,
        moment(ts, seq) as moment,
        unnest(from_json(payload, '{
            "callback": "VARCHAR", "error": "VARCHAR", "dueAt": "DOUBLE", "intervalMs": "DOUBLE",
            "confirms": "BOOLEAN", "recurs": "BOOLEAN", "run": "VARCHAR", "reason": "VARCHAR"
        }'))
    from changed
),

-- An outcome that names no run ends the latest one that is open, which is the one at its depth.
counted as materialized (
    select
        *,
        coalesce(bool_or(confirms or step = 'complete') over in_job, false) as reports_success,
        -- Before runs had numbers, a cancel could be the only end that one reported.
        run is not null or coalesce(max(moment) filter (step = 'cancel') over in_job, 0)
            < greatest(moment, max(moment) filter (step = 'create') over in_job) as will_report_end,
        count(*) filter (step = 'skip') over in_process as skips_so_far,
        sum((step = 'execute')::int - is_outcome::int) over in_process + is_outcome::int as depth,
        case when reports_success then hash(sender, coalesce(run, if(step = 'retry', greatest(depth, 1), depth)::varchar)) end
            as lane
    from parts
    window
        in_job as (partition by instance, kind, subject),
        in_process as (partition by instance, kind, subject, sender order by moment rows unbounded preceding)
),

runs as materialized (
    select
        instance, kind, subject,
        arg_min_null(sender, moment) as sender,
        min(ts) as ts,
        min(moment) as began,
        max(moment) as ended,
        arg_min(seq, moment) as seq,
        arg_max(seq, moment) as end_seq,
        min(skips_so_far) as skips_before,
        bool_or(reports_success) as reports_success,
        count(*) filter (step = 'retry') as retries,
        arg_max(step, moment) as last_step,
        bool_or(step = 'execute' and reports_success and will_report_end) and not bool_or(is_outcome) as is_open,
        millis_between(min(ts) filter (step = 'execute'), max(ts) filter (is_outcome)) as duration_ms,
        millis_between(lag(min(ts)) over (partition by instance, kind, subject order by min(moment)), min(ts))
            as gap_ms
    from (
        select *, count(*) filter (step = 'execute') over (
            partition by instance, kind, subject, lane order by moment rows unbounded preceding
        ) as turn
        from counted
        where step not in ('create', 'cancel', 'stop', 'skip')
    )
    group by instance, kind, subject, lane, turn
),

histories as (
    select
        instance, kind, subject,
        count(*) as runs,
        max(ts) as last_run_at,
        median(gap_ms) as observed_interval_ms,
        arg_max({
            'began': began, 'ended': ended, 'step': last_step, 'end_seq': end_seq, 'duration_ms': duration_ms
        }, began) as last_run,
        list_reverse(arg_max({
            'seq': seq, 'ts': ts, 'retries': retries,
            'outcome': case last_step when 'error' then 'error' when 'complete' then 'ok'
                when 'interrupt' then 'interrupted' end
        }, began, 50)) as recent_runs
    from runs
    group by instance, kind, subject
),

processes as (
    select
        instance, kind, subject, sender,
        hash(sender) as process,
        max(moment) as heard,
        count(recurs) > 0 as says_if_it_recurs,
        max(moment) filter (step = 'create') as created,
        coalesce(max(moment) filter (step = 'stop') > coalesce(created, 0), false) as is_stopped,
        count(*) filter (step = 'skip') as skips,
        max({'ts': ts, 'seq': seq}) filter (step = 'skip') as last_skip
    from counted
    where sender is not null or reports_success
    group by instance, kind, subject, sender
    -- Before `recurs` existed, the end of a process could go unrecorded once another took its job over.
    qualify says_if_it_recurs or coalesce(heard >= max(created) over (partition by instance, kind, subject), true)
),

-- A process's oldest open run, or else its latest.
waits as (
    select
        instance, kind, subject,
        hash(sender) as process,
        count(*) filter (is_open) as open_runs,
        arg_max(
            {'ts': ts, 'seq': seq, 'step': last_step, 'skips_before': skips_before},
            (is_open, if(is_open, -began, began))
        ) as run
    from runs
    where sender is not null or reports_success
    group by instance, kind, subject, sender
),

held as (
    select instance, kind, subject, list({
        'sender': sender, 'is_stopped': is_stopped, 'open_runs': coalesce(open_runs, 0),
        'run_at': run.ts, 'run_seq': run.seq, 'run_step': run.step,
        'run_skips': skips - run.skips_before, 'last_skip': last_skip
    } order by heard) as holders
    from processes
    left join waits using (instance, kind, subject, process)
    group by instance, kind, subject
),

jobs as (
    select
        _key, instance, kind, subject,
        arg_max(callback, moment) as callback,
        -- A run may be reported just after the cancel that it made itself.
        coalesce(arg_max(step, moment) filter (
            step in ('create', 'cancel') or (step = 'execute' and not reports_success)
        ) = 'cancel', false) as is_cancelled,
        arg_max_null(reason, moment) filter (step = 'cancel') = 'paused' as is_paused,
        max(ts) filter (step = 'cancel') as cancelled_at,
        coalesce(arg_max(step, moment) filter (step in ('create', 'stop')) = 'stop', false) as is_stopped,
        max(ts) filter (step = 'stop') as stopped_at,
        arg_max(coalesce(recurs, case when step = 'create' then intervalMs > 0 end), moment) as recurs,
        arg_max_null(sender, moment) as sender,
        max(ts) as last_at,
        max(moment) filter (step = 'create') as last_set,
        count(*) filter (step = 'create') as times_set,
        bool_or(reports_success) as reports_success,
        count(*) filter (step = 'retry') as retries,
        count(*) filter (step = 'error') as failures,
        count(*) filter (step = 'skip') as skips,
        arg_max(error, moment) as last_error,
        min(ts) filter (step = 'create') as created_at,
        at_millis(arg_max(dueAt, moment)) as due_at,
        amount(arg_max(intervalMs, moment)) as interval_ms,
        min(seq) as first_seq,
        max(seq) as last_seq
    from counted
    group by _key, instance, kind, subject
)

select
    -- Cloudflare does not say whether a job recurs, and runs a one-off job again after an eviction.
    * replace (coalesce(recurs, runs >= 3 and (not reports_success or times_set < 2), false) as recurs),
    case
        when last_set > coalesce(last_run.ended, 0) then 'create'
        when last_set > last_run.began and last_run.step = 'complete' and recurs is not true then 'create'
        else last_run.step
    end as last_step
from jobs
left join histories using (instance, kind, subject)
left join held using (instance, kind, subject)
