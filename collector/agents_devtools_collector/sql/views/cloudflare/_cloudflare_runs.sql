-- Cloudflare's fibers, tasks and chat turns, as runs, with the model calls that were made in them.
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
    run_id, instance, work.name, work.status, work.error, work.started_at, work.ended_at, work.duration_ms,
    work.sender, true as is_host,
    least(work.first_seq, calls.first_seq) as first_seq,
    greatest(work.last_seq, steps_seq, calls.last_seq) as last_seq,
    case
        when work.status in ('error', 'interrupted') then coalesce(unfinished_call.id, last_failed, run_id)
        when work.status = 'running' then calls.cause_span_id
    end as cause_span_id,
    case when work.status in ('error', 'interrupted') then coalesce(unfinished_call.error, work.error) end as cause,
    conversation_id, input, if(work.status = 'error', null, output) as output, "user",
    input_tokens, output_tokens, cached_tokens, cost_usd,
    estimated_input_tokens, estimated_output_tokens, estimated_cost_usd,
    coalesce(unpriced, 0) as unpriced, coalesce(unreported, 0) as unreported, unread,
    coalesce(counted_spans, []) as counted_spans, 0 as missing_spans,
    1 + coalesce(steps, 0) + coalesce(spans, 0) as spans,
    (work.status = 'error')::int + coalesce(failed_steps, 0) + coalesce(errors, 0) as errors
from _cloudflare_spans as work
left join steps using (instance, run_id)
left join (from _native_runs where may_have_host) as calls using (instance, run_id)
where kind <> 'step'
