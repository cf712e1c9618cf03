-- One row per span that was reported with `span:*` events, in any order and however often.
--
-- @into _reported_spans
-- @priced
-- @per subject
-- @reads span:start span:delta span:update span:end span:seen span:waiting

-- A model call that arrives late can show that a stored span belongs to another run.
-- If the type were tested in a `where`, DuckDB would parse every payload before that test.
with moves as (
    select distinct subject, run_id, arg_max(target, seq) over (partition by subject) as target
    from (select subject, run_id, seq, if(type = 'span:update', payload ->> 'movedTo', null) as target from changed)
    where target is not null
),

reported as (
    select
        _key, seq, ts, type, instance, sender, subject, packed_bytes,
        coalesce(target, run_id) as run_id,
        unnest(from_json(payload, '{
            "parentId": "VARCHAR", "conversationId": "VARCHAR", "name": "VARCHAR",
            "kind": "VARCHAR", "status": "VARCHAR", "error": "VARCHAR", "durationMs": "DOUBLE",
            "firstTokenMs": "DOUBLE", "timed": "BOOLEAN", "remoteParent": "BOOLEAN",
            "wrapper": "BOOLEAN", "input": "JSON", "output": "JSON", "attributes": "JSON",
            "stack": "JSON", "causes": "JSON", "causeId": "VARCHAR",
            "text": "VARCHAR", "reasoning": "VARCHAR", "message": "JSON",
            "position": "HUGEINT", "model": "VARCHAR", "inputTokens": "BIGINT",
            "outputTokens": "BIGINT", "cachedTokens": "BIGINT", "costUsd": "DOUBLE",
            "request": "JSON", "fromWire": "BOOLEAN", "inferred": "BOOLEAN",
            "withdrawn": "BOOLEAN", "ownRunId": "VARCHAR", "command": "VARCHAR", "commit": "VARCHAR",
            "location": "VARCHAR", "source": "JSON", "waitingAt": "JSON", "waitingFor": "VARCHAR",
            "stillMs": "DOUBLE", "replayed": "BOOLEAN", "movedTo": "VARCHAR"
        }'))
    from changed
    left join moves using (subject, run_id)
),

-- `span:seen` says that our hook reported the span, so its copy from OTLP (no sender) is left out.
parts as materialized (
    -- Values captured from HTTP rank lowest, so they only fill in what the user's own span leaves out.
    select *, if(fromWire, seq - 9007199254740992, seq) as rank
    from reported
    where type <> 'span:seen' and not (type = 'span:end' and sender is null
        and (subject, run_id) in (select (subject, run_id) from changed where type = 'span:seen'))
),

-- A delta with a `position` counts once, even if it was sent twice.
streamed as (
    select
        subject, run_id,
        string_agg(text, '' order by place) as text,
        string_agg(reasoning, '' order by place) as reasoning,
        to_json(list(message order by place) filter (message is not null)) as messages,
        sum(coalesce(strlen(deltas.text), 0) + coalesce(strlen(deltas.reasoning), 0))::bigint as streamed_bytes
    from (
        select distinct subject, run_id, coalesce(position, seq) as place, text, reasoning, message
        from parts where type = 'span:delta' or message is not null
    ) as deltas
    group by all
),

-- Each aggregate in `joined` costs time for every span. So the fields that only some spans have are
-- gathered here, from just the events that have them. A new field must also go in the `where`.
extras as (
    select
        subject, run_id,
        arg_min(attributes, seq) filter (fromWire) as asked_attributes,
        arg_max(attributes, seq) filter (fromWire) as wire_attributes,
        arg_max(request, seq) as request,
        bool_or(fromWire) and bool_or(fromWire is null and inputTokens is not null) as restates_wire,
        arg_max(model, rank) as model,
        amount(arg_max(inputTokens, rank)) as reported_input,
        amount(arg_max(outputTokens, rank)) as output_tokens,
        amount(arg_max(cachedTokens, rank)) as cached_tokens,
        bool_or(replayed) as is_replayed,
        amount(arg_max(costUsd, rank)) as reported_cost,
        arg_max(parentId, seq) filter (movedTo is not null) as moved_parent_id,
        arg_max(conversationId, seq) filter (movedTo is not null) as moved_conversation_id,
        min(command) as command, min("commit") as "commit",
        arg_max({'stack': waitingAt, 'source': source}, seq) filter (waitingAt is not null) as wait,
        arg_max({'reason': waitingFor, 'still_ms': stillMs, 'ts': ts, 'seq': seq}, seq)
            filter (type = 'span:waiting') as last_look
    from parts
    where type = 'span:waiting' or fromWire or replayed or coalesce(inputTokens, outputTokens, cachedTokens, costUsd) is not null
        or coalesce(model, movedTo, command, "commit", request::varchar, waitingAt::varchar) is not null
    group by subject, run_id
),

joined as (
    select
        _key, subject, run_id,
        min(instance) as instance,
        min(sender) as sender,
        min(parentId) as parent_id,
        min(kind) as kind,
        arg_max(name, seq) as name,
        min(conversationId) as conversation_id,
        min(ts) filter (type = 'span:start') as start_ts,
        -- A retried task starts again after its end, and is then open once more.
        case when coalesce(max(ts) filter (type = 'span:start') <= max(ts) filter (type = 'span:end')
            or count(*) filter (type = 'span:start') < 2, true) then max(ts) filter (type = 'span:end') end
            as end_ts,
        min(ts) as first_ts,
        min(ts) filter (type = 'span:delta') as first_delta_ts,
        arg_max({'status': status, 'error': error, 'timed': timed, 'stack': stack, 'source': source, 'causes': causes, 'cause_id': causeId}, seq)
            filter (type = 'span:end' or status is not null) as ending,
        amount(arg_max(durationMs, seq)) as duration_ms,
        amount(min(firstTokenMs)) as first_token_ms,
        coalesce(bool_or(remoteParent), false) as has_remote_parent,
        coalesce(bool_or(wrapper), false) as is_wrapper,
        coalesce(bool_or(inferred), false) as inferred,
        bool_or(ownRunId is not null) as is_of_inferred_run,
        min(location) as location,
        arg_max(input, rank) as input,
        arg_max(output, rank) as output,
        arg_max(attributes, seq) filter (type = 'span:start') as start_attributes,
        arg_max(attributes, seq) filter (type <> 'span:start' and fromWire is null) as end_attributes,
        sum(packed_bytes)::bigint as packed_bytes,
        min(seq) as first_seq,
        max(seq) as last_seq,
        -- Updates that the collector adds later do not count, or the span would be forwarded twice.
        max(seq) filter (type <> 'span:waiting' and (type <> 'span:update' or coalesce(parentId, movedTo, fromWire::varchar) is null))
            as reported_seq
    from parts
    group by _key, subject, run_id
    -- Updates, such as logs, can come before their span, and are not enough to show one.
    having bool_or(type not in ('span:update', 'span:waiting'))
        and max(seq) filter (withdrawn) is distinct from max(seq) filter (type <> 'span:waiting')
),

merged as (
    select
        *,
        if(start_attributes is null or end_attributes is null, coalesce(start_attributes, end_attributes),
            json_merge_patch(start_attributes, end_attributes)) as own_attributes,
        if(wire_attributes is null, own_attributes,
            json_merge_patch(asked_attributes, wire_attributes, coalesce(own_attributes, '{}'))) as attributes,
        from_json(attributes, '{
            "provider": "VARCHAR", "host": "VARCHAR", "url": "VARCHAR", "cache_write_tokens": "BIGINT",
            "service_tier": "VARCHAR", "speed": "VARCHAR", "other_usage": "JSON", "billed_tools": "JSON",
            "api": "VARCHAR", "finish_reason": "VARCHAR", "refusals": "JSON", "cache_ttl": "VARCHAR",
            "requested_service_tier": "VARCHAR", "requested_speed": "VARCHAR", "requested_cache_ttl": "VARCHAR",
            "openai.request.service_tier": "VARCHAR", "gen_ai.openai.request.service_tier": "VARCHAR",
            "usage": {
                "service_tier": "VARCHAR", "serviceTier": "VARCHAR", "trafficType": "VARCHAR",
                "speed": "VARCHAR", "inference_geo": "VARCHAR"
            },
            "unreported_attempts": "BIGINT", "user": "VARCHAR", "user_id": "VARCHAR", "given": "VARCHAR", "paused_ms": "BIGINT"
        }') as known,
        -- A 0 on a tool would make it a span with usage, and its run's cost a known one.
        case
            when is_replayed is not true then reported_cost
            when kind = 'llm' or model is not null then 0
        end as cost_usd,
        coalesce(start_ts, at_millis(epoch_millis(end_ts) - duration_ms), first_ts) as started_at
    from joined
    left join streamed using (subject, run_id)
    left join extras using (subject, run_id)
)

select
    _key, subject as span_id, run_id, hash(run_id) as run_key, instance,
    coalesce(moved_parent_id, parent_id) as parent_id,
    coalesce(moved_conversation_id, conversation_id) as conversation_id,
    coalesce(kind, 'step') as kind,
    name,
    case
        when end_ts is null then 'running'
        when ending.status in ('ok', 'error', 'cancelled', 'waiting', 'interrupted', 'unanswered', 'unknown')
            then ending.status
        when ending.error is not null then 'error'
        else 'ok'
    end as status,
    case when end_ts is not null then ending.error end as error,
    started_at,
    end_ts as ended_at,
    coalesce(duration_ms, case when ending.timed is not false and is_timed(start_ts) then amount(millis_between(start_ts, end_ts)) end)
        as duration_ms,
    -- A clock that stepped can put the first delta past the end, and then its time is unknown.
    coalesce(first_token_ms, no_later_than(
        case when is_timed(start_ts) then amount(millis_between(start_ts, first_delta_ts)) end,
        coalesce(merged.duration_ms, millis_between(start_ts, end_ts))
    )) as first_token_ms,
    coalesce(input, messages) as input,
    -- An open span's text is not abridged, since that would store it again at each refresh.
    coalesce(output, to_json(if(end_ts is null, text, _abridged(text)))) as output,
    if(end_ts is null, reasoning, _abridged(reasoning)) as reasoning,
    attributes, ending.stack, ending.causes, ending.cause_id, model, request, restates_wire,
    start_ts is not null as has_start,
    cost_usd is not null as reports_cost,
    amount(known.cache_write_tokens) as cache_write_tokens,
    coalesce(cached_tokens, 0) + coalesce(cache_write_tokens, 0) as cache_tokens,
    -- An input smaller than its cached part was counted without it, as Anthropic does.
    if(reported_input < cache_tokens, reported_input + cache_tokens, reported_input) as input_tokens,
    output_tokens, cached_tokens, cost_usd,
    coalesce(known.unreported_attempts > 0, false) as has_unreported_attempt,
    known.provider,
    -- A user's own attribute may have that name too.
    case when regexp_full_match(known.given, 'try \d+|typed') and reported_cost = 0 or known.paused_ms is not null
        then known.given end as given,
    -- An object or a list is no name.
    left(coalesce(if(known.user[1] in ('', '{', '['), null, known.user), nullif(known.user_id, '')), 200) as "user",
    coalesce(known.url, 'https://' || known.host || '/') as billed_at,
    -- What else its rates depend on, as `analysis/rates.py` reads it.
    case when model is not null then to_json([
        [known.service_tier, known.usage.service_tier, known.usage.serviceTier, known.usage.trafficType],
        [known.speed, known.usage.speed],
        [known.requested_service_tier, known['openai.request.service_tier'], known['gen_ai.openai.request.service_tier']],
        [known.requested_speed],
        [known.usage.inference_geo]
    ])::varchar end as terms,
    -- Whether its bill is more than four counts of tokens, each times a rate.
    coalesce(known.other_usage, known.billed_tools, known.refusals) is not null
        or known.finish_reason is not distinct from 'refusal'
        or (coalesce(known.cache_ttl, known.requested_cache_ttl, '30m') <> '30m' and coalesce(cache_write_tokens, 0) > 0) as is_itemised,
    known.api is not distinct from 'unread' as is_unread,
    null::double as min_cost_usd,
    -- A reply that was seen on the wire, and came with no usage. False again once it is estimated.
    coalesce(kind = 'llm' and end_ts is not null and request is not null and not is_unread
        and coalesce(output::varchar, text) is not null
        and coalesce(reported_input, output_tokens, cost_usd) is null, false) as awaits_estimate,
    null::bigint as estimated_input_tokens,
    null::bigint as estimated_output_tokens,
    null::double as estimated_cost_usd,
    -- Prices change by date and by time of day. NULL once priced, or if there is nothing to price.
    case when cost_usd is null and model is not null and reported_input is not null
        then epoch_ms(started_at) // 1800000 * 1800 end as price_slot,
    location,
    case when end_ts is null then nullif(wait.stack, '[]') end as waiting_at,
    case when end_ts is null then last_look end as last_look,
    nullif(if(end_ts is null, wait.source, ending.source), '[]') as source_lines,
    coalesce(is_replayed, false) as replayed, inferred, is_of_inferred_run, command, "commit",
    has_remote_parent, is_wrapper,
    if(streamed_bytes >= 16384, coalesce(packed_bytes, 0) + streamed_bytes, packed_bytes) as packed_bytes,
    sender, first_seq, last_seq, reported_seq
from merged
