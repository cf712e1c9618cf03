-- The recoveries that failed or used up their attempts, unless a later model call made up for it.
-- `ended_run` is the run that failed or was cut off for the same cause, whose finding tells of it.
--
-- @per run
-- @needs incidents where status in ('failed', 'exhausted')
with failed as materialized (from incidents where status in ('failed', 'exhausted')),

calls as materialized (
    select run_id, span_id, status, started_at, ended_at, input
    from _native_spans
    where kind = 'llm' and run_id in (select run_id from failed)
),

mended as (
    select own.run_id, 'retry-' || own.span_id as incident_id
    from (from calls where 'retry-' || span_id in (select incident_id from failed)) as own
    asof join (from calls where status = 'ok') as later on own.run_id = later.run_id and own.ended_at <= later.started_at
    where _last_text(own.input, 'user') = _last_text(later.input, 'user')
),

latest_work as (
    select run_id, max(started_at) as last_began from _native_spans
    where kind in ('llm', 'tool') and run_id in (select run_id from failed)
    group by run_id
),

fatal as (
    select failed.first_seq, any_value(run_id) as ended_run
    from failed
    join _troubled_runs as runs using (run_id)
    left join latest_work using (run_id)
    where runs.status in ('error', 'interrupted') and (
        incident_id = 'retry-' || cause_span_id
        or list_bool_or([
            starts_with(reason, text) or passes_on(text, reason) or passes_on(reason, text)
            for text in [error, cause, root_cause ->> 'error'] if text <> ''
        ])
        -- One of the two gives no reason, and the run did nothing more.
        or (coalesce(last_began <= failed.ended_at, true)
            and (reason is null or coalesce(cause, error) is null or is_bare_status(error)))
    )
    group by all
)

select
    failed.*, ended_run,
    concat(
        if(status = 'exhausted', 'Recovery gave up', 'Recovery failed'),
        case when attempts > 0 then ' after ' || counted(attempts, 'attempt') end
    ) as outcome
from failed
anti join mended using (run_id, incident_id)
left join fatal using (first_seq)
