-- One row per schedule or queued job, as its own events tell it.
--
-- @per subject
-- @long_lived
-- @reads schedule:create schedule:execute schedule:retry schedule:error schedule:complete
-- @reads schedule:interrupt schedule:cancel schedule:stop queue:create queue:retry queue:error
with parts as materialized (
    select
        _key, seq, ts, instance, subject, if(isolate, null, sender) as sender,
        split_part(type, ':', 1) as kind,
        split_part(type, ':', 2) as step,
        moment(ts, seq) as moment,
        unnest(from_json(payload, '{
            "callback": "VARCHAR", "error": "VARCHAR", "dueAt": "DOUBLE", "intervalMs": "DOUBLE",
            "confirms": "BOOLEAN"
        }')),
        count(*) filter (step = 'execute') over (
            partition by instance, kind, subject order by moment rows unbounded preceding
        ) as run,
        sum((step = 'execute')::int - (step in ('complete', 'error', 'interrupt'))::int) over (
            partition by instance, kind, subject, sender order by moment rows unbounded preceding
        ) as under_way
    from changed
),

runs as (
    select
        instance, kind, subject, run,
        min(ts) as ts,
        arg_min(seq, moment) as seq,
        count(*) filter (step = 'retry') as retries,
        arg_max(step, moment) as last_step,
        millis_between(lag(min(ts)) over (partition by instance, kind, subject order by run), min(ts))
            as gap_ms
    from parts
    where step not in ('create', 'cancel', 'stop')
    group by instance, kind, subject, run
),

histories as (
    select
        instance, kind, subject,
        count(*) as runs,
        max(ts) as last_run_at,
        median(gap_ms) as observed_interval_ms,
        list_reverse(arg_max({
            'seq': seq, 'ts': ts, 'retries': retries,
            'outcome': case last_step when 'error' then 'error' when 'complete' then 'ok'
                when 'interrupt' then 'interrupted' end
        }, run, 50)) as recent_runs
    from runs
    group by instance, kind, subject
),

jobs as (
    select
        _key, instance, kind, subject,
        arg_max(callback, moment) as callback,
        -- A run that was under way may still end after a cancel.
        arg_max(step, moment) filter (step in ('create', 'execute', 'cancel')) = 'cancel'
            as is_cancelled,
        arg_max(step, moment) filter (step <> 'stop') as last_step,
        arg_max(step, moment) = 'stop' as is_stopped,
        arg_max(under_way, moment) > 0 as has_run_under_way,
        arg_max_null(sender, moment) as sender,
        max(ts) as last_at,
        coalesce(bool_or(confirms or step = 'complete'), false) as reports_success,
        count(*) filter (step = 'retry') as retries,
        count(*) filter (step = 'error') as failures,
        arg_max(error, moment) as last_error,
        min(ts) filter (step = 'create') as created_at,
        at_millis(arg_max(dueAt, moment)) as due_at,
        amount(arg_max(intervalMs, moment)) as interval_ms,
        min(seq) as first_seq,
        max(seq) as last_seq
    from parts
    group by _key, instance, kind, subject
)

select * from jobs left join histories using (instance, kind, subject)
