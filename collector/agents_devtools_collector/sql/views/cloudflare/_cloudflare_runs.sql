-- Cloudflare's fibers, tasks and chat turns, as runs.
--
-- @into _reported_runs
with steps as (
    select
        instance, run_id,
        count(*) as steps,
        count(*) filter (status = 'error') as failed_steps,
        arg_max(span_id, moment(started_at, first_seq)) filter (status = 'error') as last_failed,
        max(last_seq) as steps_seq
    from _cloudflare_steps
    group by all
)

select
    run_id, instance, name, status, error, started_at, ended_at, duration_ms, sender, first_seq,
    greatest(last_seq, steps_seq) as last_seq,
    case when status in ('error', 'interrupted') then coalesce(last_failed, run_id) end as cause_span_id,
    case when status in ('error', 'interrupted') then error end as cause,
    0 as unpriced, 0 as unreported, []::varchar[] as counted_spans, 0 as missing_spans,
    1 + coalesce(steps, 0) as spans,
    (status = 'error')::int + coalesce(failed_steps, 0) as errors
from _cloudflare_spans
left join steps using (instance, run_id)
where kind <> 'step'
