-- One row per tree of `_native_spans`.
--
-- @into _reported_runs
-- @per run
-- @reads span:start span:delta span:update span:end span:seen span:waiting
with members as materialized (
    select
        * exclude (input, request, output, reasoning, attributes, stack, causes, waiting_at, source_lines),
        moment(started_at, first_seq) as began,
        waiting_at is not null as has_stack,
        if(is_of_inferred_run and kind = 'llm', (attributes ->> 'finish_reason') = 'tool_calls', false) as asks_for_tools,
        -- The errors that this one says it came from.
        case when status = 'error' then [
            link.error for link in from_json(causes, '[{"relation": "VARCHAR", "error": "VARCHAR"}]')
            if link.relation in ('cause', 'member')
        ] end as wraps
    from _native_spans
    where last_seq >= getvariable('oldest_seq') and run_key in (select _key from changed)
),

placed as materialized (
    select
        child.*,
        child.parent_id is null or (child.has_remote_parent and parent.span_id is null) as is_root,
        not is_root and parent.span_id is null as is_orphan,
        -- A loop's calls stand side by side under a span that reports elsewhere. The last decides.
        is_root and child.has_remote_parent and (child.kind = 'llm' or child.inferred) as is_bare,
        {
            'status': child.status, 'error': child.error, 'id': child.span_id, 'name': child.name,
            'seq': child.first_seq, 'cause_id': child.cause_id, 'ended_at': child.ended_at,
            'wraps': child.wraps
        } as brief,
        max(child.started_at) filter (child.status = 'ok' and child.kind in ('llm', 'tool'))
            over (partition by child.run_id) as last_progress,
        -- The run did not carry on after it.
        coalesce(child.ended_at > last_progress or child.started_at >= last_progress, true) as was_last,
        -- Of tools that were asked for together, only a stack tells which one had begun.
        child.inferred and child.kind = 'tool' and not child.has_stack
            and count(*) filter (child.inferred and child.kind = 'tool' and child.status = 'running')
                over (partition by child.run_id) > 1 as is_guess
    from members as child
    left join members as parent on parent.run_id = child.run_id and parent.span_id = child.parent_id
),

summed as (
    select
        run_key as _key,
        run_id,
        arg_min({
            'brief': brief, 'instance': instance, 'conversation_id': conversation_id,
            'duration_ms': duration_ms, 'ended_at': ended_at, 'is_wrapper': is_wrapper,
            'sender': sender, 'has_start': has_start, 'is_bare': is_bare
        }, (is_bare, if(is_bare, -began, began))) filter (is_root) as root,
        arg_min({'instance': instance, 'name': name, 'sender': sender}, began) as earliest,
        arg_min(conversation_id, began) as any_conversation_id,
        arg_max(brief, moment(ended_at, last_seq)) filter (kind = 'agent' and not is_root) as last_agent,
        arg_max(brief, began) filter (status in ('running', 'interrupted') and (was_last or status = 'running') and not is_guess)
            as last_open,
        coalesce(bool_or(status = 'waiting' and was_last), false) as is_paused,
        bool_or(is_of_inferred_run) as inferred,
        -- An inferred run is a lone call until something tells of the tools that it asked for.
        count(*) = 1 and bool_or(asks_for_tools) as awaits_tools,
        arg_min(command, began) as command,
        arg_min("commit", began) as "commit",
        min(started_at) as started_at,
        count(*) as spans,
        count(*) filter (status = 'error') as errors,
        coalesce(list_unique(list(parent_id) filter (is_orphan)), 0)::bigint as missing_spans,
        count(*) filter (kind = 'llm' and status = 'running') as open_calls,
        arg_min(first_seq, began) filter (kind = 'llm') as first_call,
        arg_max(first_seq, moment(coalesce(ended_at, started_at), first_seq)) filter (kind = 'llm') as last_call,
        min(first_seq) as first_seq,
        max(last_seq) as last_seq
    from placed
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
        end as status
    from summed
),

-- Our client follows the exception, and names the span that it came from.
origins as materialized (
    select decided.run_id, coalesce(placed.brief, decider) as origin
    from decided
    left join placed on placed.run_id = decided.run_id and placed.span_id = decider.cause_id
        -- A handler that did other work before it raised had dealt with the first error.
        and (was_last or placed.status <> 'error' or placed.error = decider.error or len(decider.wraps) > 0
            or passes_on(decider.error, placed.error) or decider.error is null)
    where decided.status = 'error'
),

-- Past that, and for other sources, a step is to blame only if the error passes on its text.
suspects as materialized (
    select run_id, span_id, parent_id, name, brief, began, was_last
    from origins
    join placed using (run_id)
    where not is_root and span_id <> origin.id and case
        when status = 'error' and origin.error is null then was_last and origin['status'] = 'error'
        -- The client would have known if it were the same exception.
        when status = 'error' and error = origin.error then (cause_id is null or origin.cause_id is null)
            -- A bare type, such as `TimeoutError`, is too common to reach back over later work.
            and (was_last or not regexp_full_match(error, '[\w.]+:? ?'))
        when status = 'error' then passes_on(origin.error, error)
            -- `raise_for_status` names the status, and not what the server said.
            or (was_last and starts_with(error, 'HTTP ') and regexp_matches(origin.error, '(?i)http|status')
                and list_contains(regexp_extract_all(origin.error, '\d+'), error[6:8]))
            or (origin.cause_id is null and list_contains(origin.wraps, error))
            or (was_last and ends_with(origin.error, regexp_extract(error, ': .+')) and contains(error, ': '))
        -- A timeout is about the step that it cut off, or did not wait for.
        when status in ('cancelled', 'running') then is_timeout(origin.error) and parent_id = origin.id
            and coalesce(millis_between(ended_at, origin.ended_at) < 100, true)
    end
),

-- The deepest of them, unless several different steps are equally likely.
culprits as (
    select run_id, case when count(distinct name) <= 1 then arg_max(brief, began) end as culprit
    from (
        from suspects
        anti join suspects as child on child.run_id = suspects.run_id and child.parent_id = suspects.span_id
        qualify suspects.was_last = bool_or(suspects.was_last) over (partition by suspects.run_id)
    )
    group by run_id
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
        case when for_input then _last_text(input, 'user') end as asked,
        case when for_output then _last_text(output, 'assistant') end as answered,
        case when is_root then input end as input,
        case when is_root then output end as output
    from _native_spans
    join wanted on seq = first_seq
    where last_seq >= getvariable('oldest_seq')
),

described as (
    select
        _key, run_id,
        coalesce(root.conversation_id, any_conversation_id) as conversation_id,
        coalesce(root.instance, earliest.instance) as instance,
        coalesce(root.brief.name, earliest.name) as name,
        status,
        case when status <> 'ok' then coalesce(decider.error, culprit.error) end as error,
        case
            when status = 'error' then coalesce(culprit, origin)
            when status in ('interrupted', 'running') then last_open
        end as turning_point,
        turning_point['id'] as cause_span_id,
        turning_point['error'] as cause,
        root.has_start,
        started_at,
        root.ended_at,
        if(root.is_bare and spans > 1, millis_between(started_at, root.ended_at), root.duration_ms)
            as duration_ms,
        coalesce(top.asked, opening.asked, _as_text(top.input)) as input,
        coalesce(top.answered, if(status <> 'error', closing.answered, null), _as_text(top.output)) as output,
        input_tokens, output_tokens, cached_tokens, cost_usd,
        coalesce(unpriced, 0) as unpriced,
        coalesce(unreported, 0) as unreported,
        coalesce(counted_spans, []) as counted_spans,
        open_calls, awaits_tools, spans, errors, missing_spans, inferred, command, "commit",
        coalesce(root.sender, earliest.sender) as sender,
        first_seq, last_seq
    from decided
    left join origins using (run_id)
    left join culprits using (run_id)
    left join (from _native_usage where _key in (select _key from changed)) using (_key, run_id)
    left join words as top on top.seq = root.brief.seq
    left join words as opening on opening.seq = first_call
    left join words as closing on closing.seq = last_call
)

select *, _abridged_bytes(concat(input, output, error, cause)) as packed_bytes from described
