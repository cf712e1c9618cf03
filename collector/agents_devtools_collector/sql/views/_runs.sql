-- `runs`, with long texts abridged.
select
    run_id, conversation_id, instance, name,
    case
        when is_left_open then gone_status
        when is_cut_off then cut_off['status']
        when status = 'running' and is_at_breakpoint then 'waiting'
        else status
    end as status,
    case when is_left_open then why_gone when is_cut_off then cut_off.error else error end as error,
    cause_span_id, cause, started_at,
    if(status = 'running', coalesce(gone_at, if(is_cut_off, cut_off.ts, null)), ended_at) as ended_at,
    duration_ms, input, output, input_tokens, output_tokens, cached_tokens, cost_usd,
    unpriced,
    unreported + coalesce(if(gone_seq is null, cut_calls, open_calls), 0) as unreported,
    counted_spans, spans, errors, missing_spans,
    coalesce(list_bool_or([
        if(lost.is_discard, has_start is not true and started_at <= lost.until,
            (lost.is_of_any_sender or lost.sender is not distinct from told.sender)
            and started_at < lost.until and (is_left_open or coalesce(told.ended_at > lost.since, true)))
        for lost in (select flatten(list(periods)) from _loss_periods)
    ]), false) as incomplete,
    first_seq, last_seq, coalesce(inferred, false) as inferred, command, "commit", "user",
    coalesce(unread, 0) as unread, estimated_input_tokens, estimated_output_tokens, estimated_cost_usd,
    coalesce(edited, false) as edited
from (
    select
        *,
        coalesce(status = 'running' and gone_seq is not null or awaits_tools and fate = 'unsent', false) as is_left_open,
        -- A task may go on after an eviction, so only its own events end it.
        status = 'running' and cut_off is not null and is_host is null as is_cut_off
    from _reported_runs
    left join _gone_senders using (sender)
    left join (
        select run_id, arg_max(cut_off, first_seq) as cut_off, count(*) filter (kind = 'llm') as cut_calls
        from _cut_offs
        group by run_id
    ) using (run_id)
    -- The model calls of a turn, fiber or task are in that one's row.
    where (case when may_have_host then hash(instance, run_id) end in (select hash(instance, run_id) from _host_runs)) is not true
) as told
