-- One row per span that was reported with `span:*` events, in whatever order they came.
--
-- @per subject
-- @reads span:start span:delta span:end
with parts as materialized (
    select
        _key, seq, ts, instance, sender, subject,
        type = 'span:start' as is_start,
        type = 'span:end' as is_end,
        unnest(from_json(payload, '{
            "runId": "VARCHAR", "parentId": "VARCHAR", "conversationId": "VARCHAR",
            "name": "VARCHAR", "kind": "VARCHAR", "status": "VARCHAR", "error": "VARCHAR",
            "durationMs": "DOUBLE", "input": "JSON", "output": "JSON", "attributes": "JSON",
            "stack": "JSON", "text": "VARCHAR", "model": "VARCHAR", "inputTokens": "BIGINT",
            "outputTokens": "BIGINT", "cachedTokens": "BIGINT", "costUsd": "DOUBLE"
        }'))
    from changed
),

streamed as (
    select subject, runId, string_agg(text, '' order by seq) as text
    from parts
    where not is_start and not is_end
    group by all
),

joined as (
    select
        _key, subject, runId,
        min(instance) as instance,
        min(sender) as sender,
        min(parentId) as parent_id,
        min(kind) as kind,
        min(name) as name,
        min(conversationId) as conversation_id,
        min(ts) filter (is_start) as start_ts,
        max(ts) filter (is_end) as end_ts,
        min(ts) as first_ts,
        arg_max(status, seq) filter (is_end) as status,
        arg_max(error, seq) as error,
        amount(arg_max(durationMs, seq)) as duration_ms,
        arg_max(input, seq) as input,
        arg_max(output, seq) as output,
        arg_max(attributes, seq) filter (is_start) as start_attributes,
        arg_max(attributes, seq) filter (is_end) as end_attributes,
        arg_max(stack, seq) as stack,
        arg_max(model, seq) as model,
        amount(arg_max(inputTokens, seq)) as input_tokens,
        amount(arg_max(outputTokens, seq)) as output_tokens,
        amount(arg_max(cachedTokens, seq)) as cached_tokens,
        amount(arg_max(costUsd, seq)) as cost_usd,
        min(seq) as first_seq,
        max(seq) as last_seq
    from parts
    group by _key, subject, runId
)

select
    _key,
    joined.subject as span_id,
    parent_id,
    coalesce(joined.runId, joined.subject) as run_id,
    conversation_id,
    instance,
    coalesce(kind, 'step') as kind,
    name,
    case
        when end_ts is null then 'running'
        when status in ('ok', 'error', 'cancelled', 'waiting', 'interrupted') then status
        when error is not null then 'error'
        else 'ok'
    end as status,
    error,
    coalesce(start_ts, at_millis(epoch_millis(end_ts) - duration_ms), first_ts) as started_at,
    end_ts as ended_at,
    coalesce(duration_ms, amount(millis_between(start_ts, end_ts))) as duration_ms,
    input,
    coalesce(output, to_json(streamed.text)) as output,
    case
        when start_attributes is null or end_attributes is null
            then coalesce(start_attributes, end_attributes)
        else json_merge_patch(start_attributes, end_attributes)
    end as attributes,
    stack,
    model, input_tokens, output_tokens, cached_tokens, cost_usd,
    sender, first_seq, last_seq
from joined
left join streamed
    on streamed.subject = joined.subject and streamed.runId is not distinct from joined.runId
