-- `spans`, with references in the place of large values, and long texts abridged.
select
    span_id, parent_id, run_id, conversation_id, instance, kind, name,
    case
        when status = 'running' and gone_seq is not null then gone_status
        when last_look.reason = 'breakpoint' then 'waiting'
        else coalesce(cut_off['status'], status)
    end as status,
    if(status = 'running' and gone_seq is not null, why_gone, coalesce(cut_off.error, error)) as error,
    started_at,
    if(status = 'running', coalesce(gone_at, cut_off.ts), ended_at) as ended_at,
    duration_ms, first_token_ms, input, output, reasoning, attributes, stack, causes,
    model, input_tokens, output_tokens, cached_tokens, cost_usd,
    sender, first_seq, last_seq, request, min_cost_usd,
    coalesce(inferred, false) as inferred,
    location, waiting_at, last_look.reason as waiting_for, source_lines,
    coalesce(replayed, false) as replayed,
    estimated_input_tokens, estimated_output_tokens, estimated_cost_usd
from _reported_spans
left join _gone_senders using (sender)
left join (select first_seq, cut_off from _cut_offs) using (first_seq)
