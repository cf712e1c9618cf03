-- One row per run with a model call or with usage: what it spent, with nothing counted twice.
--
-- A span that has usage beneath it either spent something *itself*, which adds, or reports a
-- *total*, which adds only what it has over the spans beneath it.
--
-- @per run
-- @reads span:start span:delta span:update span:end span:seen
with recursive members as materialized (
    select
        run_key, run_id, span_id, parent_id, has_remote_parent, kind, status, reports_cost, given,
        if(kind = 'try', name, null) as try_name,
        input_tokens, output_tokens, cached_tokens, restates_wire, has_unreported_attempt, is_unread,
        estimated_input_tokens, estimated_output_tokens, estimated_cost_usd,
        coalesce(_native_spans.cost_usd, min_cost_usd) as cost_usd,
        _native_spans.cost_usd is not null as is_priced,
        coalesce(input_tokens, output_tokens) is not null as has_tokens,
        has_tokens or cost_usd is not null as has_usage
    from _native_spans
    where last_seq >= getvariable('oldest_seq') and run_key in (select _key from changed)
),

-- The spans of the runs in which a model call or a span with usage has children. Most have none.
nested as materialized (
    from members
    where run_id in (
        select run_id from members
        semi join members as child on child.run_id = members.run_id and child.parent_id = members.span_id
        where has_usage or kind = 'llm'
    )
),

-- Each model call or span with usage among those, and its ancestors.
lineage (run_id, span_id, above_id) as (
    select run_id, span_id, parent_id from nested
    -- What is above a try at a breakpoint knows of it only if the program got its reply.
    where (kind <> 'try' or (run_id, parent_id, try_name) in (select (run_id, span_id, given) from nested where given is not null))
    and (has_usage or kind = 'llm') and parent_id is not null
    union
    select lineage.run_id, lineage.span_id, parent_id
    from lineage
    join nested on nested.run_id = lineage.run_id and nested.span_id = above_id
    where parent_id <> lineage.span_id
),

pairs as materialized (
    select above.run_id, above_id, below.span_id as below_id, above, below, below.parent_id = above_id as is_child
    from lineage
    join nested as above on above.run_id = lineage.run_id and above.span_id = above_id
    join nested as below on below.run_id = lineage.run_id and below.span_id = lineage.span_id
    where above.has_usage or above.kind = 'llm'
),

-- Agents and steps report totals. So does any other span whose figures are those beneath it.
totalling as materialized (
    select run_id, above_id as span_id
    from (
        select
            run_id, above_id, above as own,
            [sum(below.input_tokens) filter (is_leaf), sum(below.input_tokens) filter (is_child)] as inputs,
            [sum(below.output_tokens) filter (is_leaf), sum(below.output_tokens) filter (is_child)] as outputs,
            sum(below.cost_usd) filter (is_leaf) as cost,
            above.kind = 'llm' and bool_or(is_child and below.kind = 'llm') as wraps_call
        from (
            select *, (run_id, below_id) not in (select (run_id, above_id) from pairs where below.has_usage) as is_leaf
            from pairs
            where above.has_usage and below.has_usage
        )
        group by run_id, above_id, above
    )
    where case
        when own.kind in ('agent', 'turn') or (own.restates_wire and wraps_call) then true
        when not own.has_tokens then wraps_call
            -- Its cost is the sum of those beneath it, perhaps rounded.
            or (abs(own.cost_usd - cost) <= cost / 20 and list_bool_or([abs(own.cost_usd - round(cost, n)) < 1e-9 for n in [2, 3, 4, 5, 6, 7, 8, 12]]))
            or (own.kind in ('step', 'task', 'fiber') and own.cost_usd > coalesce(cost, 0))
        when own.kind not in ('llm', 'tool', 'retrieval', 'memory') then true
        when list_contains(inputs, own.input_tokens) then coalesce(list_contains(outputs, own.output_tokens), true) or wraps_call
        -- Two layers may count the cache of one call differently, or one may lack a figure.
        else wraps_call and (own.output_tokens = nullif(outputs[2], 0) or coalesce(inputs[2], outputs[2]) is null)
    end
),

-- If a run lacks a span, we cannot tell what a total covers, so only its model calls are counted.
broken as (
    select run_id from members
    anti join members as parent on parent.run_id = members.run_id and parent.span_id = members.parent_id
    where parent_id is not null and not has_remote_parent
        and run_id in (select run_id from members where kind not in ('llm', 'try') and has_usage)
    intersect
    select run_id from members where kind = 'llm' and has_usage
),

counted as materialized (
    select members.*, totalling.span_id is not null as is_total
    from members
    left join totalling using (run_id, span_id)
    where has_usage and not (
        run_id in (from broken) and kind not in ('llm', 'try') and (has_tokens or kind in ('agent', 'turn'))
    )
),

excesses as materialized (
    select
        run_id, above_id as span_id, above as own,
        greatest(above.input_tokens - coalesce(sum(below.input_tokens), 0), 0) as more_input,
        greatest(above.output_tokens - coalesce(sum(below.output_tokens), 0), 0) as more_output,
        greatest(above.cached_tokens - coalesce(sum(below.cached_tokens), 0), 0) as more_cached,
        more_input + more_output > 0 as has_more,
        above.cost_usd - coalesce(sum(below.cost_usd), 0) as more_cost,
        -- A reported cost outranks list prices. A list price is right only for one model's tokens.
        coalesce(case
            when above.reports_cost then more_cost > 1e-9 or (
                not bool_or(below.reports_cost) and coalesce(above.input_tokens >= sum(below.input_tokens), true)
            )
            else above.kind = 'llm' and more_cost > 1e-9 and not bool_or(below.reports_cost)
        end, false) as cost_stands
    from pairs
    semi join (select run_id, span_id as above_id from counted where is_total) using (run_id, above_id)
    semi join (select run_id, span_id as below_id from counted where not is_total) using (run_id, below_id)
    group by run_id, above_id, above
    having has_more or cost_stands or more_cached > 0
),

-- For each span, whether a total above it stands for its tokens or its cost.
covers as materialized (
    select
        pairs.run_id, below_id as span_id,
        bool_or(has_more) as tokens_covered,
        bool_or(cost_stands) as cost_covered,
        bool_or(has_more or (cost_stands and own.has_tokens)) as is_replaced
    from pairs
    join excesses on excesses.run_id = pairs.run_id and excesses.span_id = above_id
    group by all
),

shares as (
    select
        run_key, run_id, span_id, input_tokens, output_tokens, cached_tokens, cost_usd,
        case when is_replaced is not true then span_id end as listed,
        not is_priced and cost_covered is not true as is_unpriced,
        has_unreported_attempt or (kind = 'llm' and status not in ('ok', 'running') and output_tokens is null) as is_unreported
    from counted
    left join covers using (run_id, span_id)
    where not is_total
    union all
    select
        own.run_key, run_id, span_id,
        case when tokens_covered is not true then nullif(more_input, 0) end,
        case when tokens_covered is not true then nullif(more_output, 0) end,
        case when covers.span_id is null then nullif(more_cached, 0) end,
        case when cost_stands and cost_covered is not true then more_cost end,
        case when is_replaced is not true and (has_more or cost_stands) then span_id end,
        has_more and not cost_stands and cost_covered is not true and tokens_covered is not true,
        false
    from excesses
    left join covers using (run_id, span_id)
    union all by name
    -- A call that ended with no usage, unless another span reports it.
    select
        run_key, run_id, span_id, is_unread as is_unpriced, true as is_unreported, is_unread,
        estimated_input_tokens, estimated_output_tokens, estimated_cost_usd
    from members
    where kind in ('llm', 'try') and status not in ('running', 'waiting') and not has_usage and (run_id, span_id) not in (
        select (run_id, above_id) from pairs where below.kind = 'llm' and is_child
        union all
        select (run_id, below_id) from pairs
        where above.has_tokens and below.status = 'ok' and if(above.kind = 'llm', is_child, not below.is_unread and (run_id, above_id) not in (
            select (run_id, span_id) from totalling anti join (from excesses where has_more) using (run_id, span_id)
        ))
    )
)

select
    run_key as _key, run_id,
    sum(input_tokens)::bigint as input_tokens,
    sum(output_tokens)::bigint as output_tokens,
    sum(cached_tokens)::bigint as cached_tokens,
    round(sum(cost_usd), 12) as cost_usd,
    count(*) filter (is_unpriced) as unpriced,
    count(*) filter (is_unreported) as unreported,
    count(*) filter (is_unread) as unread,
    sum(estimated_input_tokens)::bigint as estimated_input_tokens,
    sum(estimated_output_tokens)::bigint as estimated_output_tokens,
    case when count(estimated_cost_usd) = count(estimated_input_tokens)
        then round(sum(estimated_cost_usd), 12) end as estimated_cost_usd,
    list_sort(list(listed) filter (listed is not null)) as counted_spans,
    -- What each span adds to those sums, for the waterfall.
    list(struct_pack(
        span_id, input_tokens, output_tokens, cost_usd, is_unpriced, is_unreported,
        estimated_input_tokens, estimated_output_tokens, estimated_cost_usd
    )) as span_shares
from shares
group by run_key, run_id
