-- One row per tree of `_native_spans`.
--
-- @into _reported_runs
-- @per run
-- @reads span:start span:delta span:update span:end
with recursive members as materialized (
    select
        * exclude (input, output, reasoning, attributes, stack),
        coalesce(input_tokens, output_tokens, cost_usd) is not null as reports_usage,
        moment(started_at, first_seq) as began
    from _native_spans
    where first_seq >= getvariable('oldest_seq') and run_key in (select _key from changed)
),

-- Spans whose usage only repeats that of a span below them.
repeaters (run_id, span_id) as (
    select run_id, parent_id from members where reports_usage and parent_id is not null
    union
    select run_id, parent_id from repeaters join members using (run_id, span_id)
    where parent_id is not null
),

placed as materialized (
    select
        child.*,
        child.parent_id is null or (child.has_remote_parent and parent.span_id is null) as is_root,
        not is_root and parent.span_id is null as is_orphan,
        child.reports_usage and repeaters.span_id is null as is_deepest
    from members as child
    left join members as parent on parent.run_id = child.run_id and parent.span_id = child.parent_id
    left join repeaters on repeaters.run_id = child.run_id and repeaters.span_id = child.span_id
),

shapes as (
    select
        run_id,
        -- If a span is missing, we cannot see which usage is a repeat. A model call's never is.
        bool_or(is_orphan) and bool_or(kind = 'llm' and reports_usage) as counts_only_calls,
        max(started_at) filter (status = 'ok' and kind in ('llm', 'tool')) as last_progress
    from placed
    group by run_id
),

judged as (
    select
        *,
        is_deepest and (kind = 'llm' or not counts_only_calls) as is_counted,
        -- The run did not carry on after it.
        coalesce(ended_at > last_progress or started_at >= last_progress, true) as was_last,
        {'status': status, 'error': error, 'id': span_id, 'name': name, 'seq': first_seq} as brief
    from placed
    join shapes using (run_id)
),

summed as (
    select
        run_key as _key,
        run_id,
        arg_min({
            'brief': brief, 'instance': instance, 'conversation_id': conversation_id,
            'duration_ms': duration_ms, 'ended_at': ended_at, 'is_wrapper': is_wrapper,
            'sender': sender
        }, began) filter (is_root) as root,
        arg_min({'instance': instance, 'name': name, 'sender': sender}, began) as earliest,
        arg_min(conversation_id, began) as any_conversation_id,
        arg_max(brief, moment(ended_at, last_seq)) filter (kind = 'agent' and not is_root) as last_agent,
        -- Of a chain of failures, the deepest started last.
        arg_max(brief, began) filter (status = 'error' and was_last) as last_failure,
        arg_max(brief, began) filter (status in ('running', 'interrupted') and (was_last or status = 'running')) as last_open,
        coalesce(bool_or(status = 'waiting' and was_last), false) as is_paused,
        min(started_at) as started_at,
        count(*) as spans,
        count(*) filter (status = 'error') as errors,
        coalesce(list_unique(list(parent_id) filter (is_orphan)), 0)::bigint as missing_spans,
        sum(input_tokens) filter (is_counted)::bigint as input_tokens,
        sum(output_tokens) filter (is_counted)::bigint as output_tokens,
        sum(cached_tokens) filter (is_counted)::bigint as cached_tokens,
        round(sum(cost_usd) filter (is_counted), 12) as cost_usd,
        count(*) filter (is_counted and cost_usd is null) as unpriced,
        count(*) filter (kind = 'llm' and status = 'ok' and not reports_usage) as unreported,
        list_sort(coalesce(list(span_id) filter (is_counted), [])) as counted_spans,
        arg_min(first_seq, began) filter (kind = 'llm') as first_call,
        arg_max(first_seq, moment(coalesce(ended_at, started_at), first_seq)) filter (kind = 'llm') as last_call,
        min(first_seq) as first_seq,
        max(last_seq) as last_seq
    from judged
    group by run_key, run_id
),

decided as materialized (
    select
        *,
        if(root.is_wrapper and root.brief.status = 'ok', coalesce(last_agent, root.brief), root.brief) as decider,
        case
            when root is null then 'running'
            when decider['status'] = 'ok' and is_paused then 'waiting'
            else decider['status']
        end as status,
        case
            when status = 'error' then coalesce(last_failure, decider)
            when status in ('interrupted', 'running') then last_open
        end as cause
    from summed
),

-- Only now are the large columns read, and only of three spans a run.
wanted as (
    select seq, bool_or(place < 3) as for_input, bool_or(place <> 2) as for_output,
        bool_or(place = 1) as is_root
    from (
        select unnest([root.brief.seq, first_call, last_call]) as seq, unnest([1, 2, 3]) as place
        from decided
    )
    group by seq
),

words as materialized (
    select
        seq,
        case when for_input then last_text(input, 'user') end as asked,
        case when for_output then last_text(output, 'assistant') end as answered,
        case when is_root then input::varchar end as input,
        case when is_root then output::varchar end as output
    from _native_spans
    join wanted on seq = first_seq
    where first_seq >= getvariable('oldest_seq')
)

select
    _key, run_id,
    coalesce(root.conversation_id, any_conversation_id) as conversation_id,
    coalesce(root.instance, earliest.instance) as instance,
    coalesce(root.brief.name, earliest.name) as name,
    status,
    case when status <> 'ok' then coalesce(decider.error, if(status = 'error', last_failure.error, null)) end as error,
    cause.id as cause_span_id,
    cause.error as cause,
    started_at,
    root.ended_at,
    root.duration_ms,
    coalesce(top.asked, opening.asked, top.input) as input,
    coalesce(top.answered, if(status <> 'error', closing.answered, null), top.output) as output,
    input_tokens, output_tokens, cached_tokens, cost_usd, unpriced, unreported, counted_spans,
    spans, errors, missing_spans,
    coalesce(root.sender, earliest.sender) as sender,
    first_seq, last_seq
from decided
left join words as top on top.seq = root.brief.seq
left join words as opening on opening.seq = first_call
left join words as closing on closing.seq = last_call
