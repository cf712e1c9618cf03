-- One row per tree of `_native_spans`.
--
-- @into _reported_runs
-- @per run
-- @reads span:start span:delta span:update span:end span:seen span:waiting
with members as materialized (
    select
        * exclude (input, request, output, reasoning, attributes, stack, causes, waiting_at, source_lines, terms),
        moment(started_at, first_seq) as began,
        waiting_at is not null as has_stack,
        if(is_of_inferred_run and kind = 'llm', (attributes ->> 'finish_reason') = 'tool_calls', false) as asks_for_tools,
        if(status = 'error' and kind = 'llm', (attributes ->> 'error_from') = 'finish_reason', false) as is_failed_generation,
        -- The errors that this one says it came from.
        case when status = 'error' then [
            link.error for link in from_json(causes, '[{"relation": "VARCHAR", "error": "VARCHAR"}]')
            if link.relation in ('cause', 'member')
        ] end as wraps
    from _native_spans
    where last_seq >= getvariable('oldest_seq') and run_key in (select _key from changed)
),

progress as (
    select
        run_id,
        max(started_at) filter (status = 'ok' and kind in ('llm', 'tool')) as last_progress,
        count(*) filter (inferred and kind = 'tool' and status = 'running') as awaited_tools
    from members
    group by run_id
),

placed as materialized (
    select
        *,
        parent_id is null or (has_remote_parent and not has_parent) as is_root,
        not is_root and not has_parent as is_orphan,
        -- If their parent is in another process, a loop's calls and tools are all roots. The last gives the status.
        is_root and has_remote_parent and (kind in ('llm', 'tool') or inferred) as is_bare,
        {
            'status': status, 'error': error, 'id': span_id, 'name': name, 'seq': first_seq,
            'cause_id': cause_id, 'ended_at': ended_at, 'wraps': wraps
        } as brief,
        -- No model or tool call that succeeded began after this span ended.
        coalesce(ended_at > last_progress or started_at >= last_progress, true) as was_last,
        -- Of tools that were asked for together, only a stack tells which one had begun.
        inferred and kind = 'tool' and not has_stack and awaited_tools > 1 as is_guess
    -- Given a join here, DuckDB would put the wide rows in its hash table.
    from (select *, (run_id, parent_id) in (select (run_id, span_id) from members) as has_parent from members)
    left join progress using (run_id)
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
        -- An SDK raises nothing for a blocked or malformed reply, so the spans around it end well.
        arg_max_null(if(is_failed_generation and was_last, brief, null), began) filter (kind = 'llm') as failed_generation,
        arg_max_null(if(status <> 'ok', {'id': span_id, 'error': error}, null), began) filter (kind = 'llm') as unfinished_call,
        coalesce(bool_or(status = 'waiting' and was_last), false) as is_paused,
        coalesce(bool_or(last_look.reason = 'breakpoint'), false) as is_at_breakpoint,
        bool_or(given is not null) as edited,
        -- Its id is none of its spans', so it may be that of a chat turn, fiber or task.
        not bool_or(span_id = run_id) as may_have_host,
        bool_or(is_of_inferred_run) as inferred,
        -- An inferred run is a lone call until something tells of the tools that it asked for.
        count(*) = 1 and bool_or(asks_for_tools) as awaits_tools,
        arg_min(command, began) as command,
        arg_min("commit", began) as "commit",
        arg_min("user", began) as "user",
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
        if(root.is_wrapper and root.brief.status = 'ok', coalesce(last_agent, root.brief), root.brief) as outermost,
        if(outermost['status'] = 'ok' and not is_paused, coalesce(failed_generation, outermost), outermost) as decider,
        case
            when root is null then 'running'
            when decider['status'] = 'ok' and is_paused then 'waiting'
            else decider['status']
        end as status
    from summed
),

-- Where a failed run's error began. Our client traces the exception, and names that span in `cause_id`.
origins as materialized (
    select decided.run_id, coalesce(placed.brief, decider) as origin
    from decided
    left join placed on placed.run_id = decided.run_id and placed.span_id = decider.cause_id
        -- A handler that did other work before it raised had dealt with the first error.
        and (was_last or placed.status <> 'error' or placed.error = decider.error or len(decider.wraps) > 0
            or passes_on(decider.error, placed.error) or decider.error is null)
    where decided.status = 'error'
),

-- Below that span, and for other sources, a step is suspected only if the run's error quotes its error.
suspects as materialized (
    select run_id, span_id, parent_id, name, brief, began, was_last
    from origins
    join placed using (run_id)
    where not is_root and span_id <> origin.id and case
        when status = 'error' and origin.error is null then was_last and origin['status'] = 'error'
        -- If both have a `cause_id`, the client found them to be different exceptions with the same text.
        when status = 'error' and error = origin.error then (cause_id is null or origin.cause_id is null)
            -- A bare type, such as `TimeoutError`, is too common to blame a step after which the run went on.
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

-- The deepest suspect is blamed, unless several different steps are equally likely.
culprits as (
    select run_id, case when count(distinct name) <= 1 then arg_max(brief, began) end as culprit
    from (
        from suspects
        anti join suspects as child on child.run_id = suspects.run_id and child.parent_id = suspects.span_id
        qualify suspects.was_last = bool_or(suspects.was_last) over (partition by suspects.run_id)
    )
    group by run_id
),

-- The large columns are read only of a run's root (1), its first call (2) and its last call (3).
wanted as (
    select run_id, unnest([1, 2, 3]) as place, unnest([
        root.brief.seq, nullif(first_call, root.brief.seq),
        if(status <> 'error', nullif(last_call, root.brief.seq), null)
    ]) as first_seq
    from decided
),

words as (
    select
        wanted.run_id,
        coalesce(arg_min(if(place < 3, _last_text(input, 'user'), null), place),
            _as_text(first(input) filter (place = 1))) as input,
        coalesce(arg_min(if(place <> 2, _last_text(output, 'assistant'), null), place),
            -- A call that failed before it said anything has no answer.
            _as_text(first(output) filter (place = 1 and (kind, status) is distinct from ('llm', 'error')))) as output
    from _native_spans
    join wanted using (first_seq)
    where last_seq >= getvariable('oldest_seq')
    group by all
)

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
    input, output, input_tokens, output_tokens, cached_tokens, cost_usd,
    coalesce(unpriced, 0) as unpriced,
    coalesce(unreported, 0) as unreported,
    coalesce(unread, 0) as unread,
    estimated_input_tokens, estimated_output_tokens, estimated_cost_usd,
    coalesce(counted_spans, []) as counted_spans,
    open_calls, unfinished_call, awaits_tools, is_at_breakpoint, edited, may_have_host, spans, errors, missing_spans, inferred, command, "commit", "user",
    coalesce(root.sender, earliest.sender) as sender,
    first_seq, last_seq,
    _abridged_bytes(concat(input, output, error, cause)) as packed_bytes
from decided
left join origins using (run_id)
left join culprits using (run_id)
left join (from _native_usage where _key in (select _key from changed)) using (_key, run_id)
left join words using (run_id)
