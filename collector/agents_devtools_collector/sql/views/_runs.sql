-- `runs`, with long texts abridged.
select
    run_id, conversation_id, instance, name,
    if(status = 'running' and gone_seq is not null, gone_status, status) as status,
    if(status = 'running' and gone_seq is not null, why_gone, error) as error,
    cause_span_id, cause, started_at,
    if(status = 'running', gone_at, ended_at) as ended_at,
    duration_ms, input, output, input_tokens, output_tokens, cached_tokens, cost_usd,
    unpriced,
    unreported + if(gone_seq is null, 0, coalesce(open_calls, 0)) as unreported,
    counted_spans, spans, errors, missing_spans,
    coalesce(list_bool_or([
        if(lost.is_discard, has_start is not true and started_at <= lost.until,
            (lost.is_of_any_sender or lost.sender is not distinct from _reported_runs.sender)
            and started_at < lost.until and coalesce(_reported_runs.ended_at > lost.since, true))
        for lost in (select flatten(list(periods)) from _loss_periods)
    ]), false) as incomplete,
    first_seq, last_seq, coalesce(inferred, false) as inferred, command, "commit"
from _reported_runs
left join _gone_senders using (sender)
