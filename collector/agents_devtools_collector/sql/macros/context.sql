-- `analysis/context/reader.py` answers these questions.
create macro _context(question, about) as memory._ask(_reader(), question, to_json(about));

-- A row of `_native_spans`, as those questions take it.
create macro _call(span) as case when span.first_seq is not null then {
    'seq': span.first_seq, 'last_seq': span.last_seq, 'run_id': span.run_id,
    'status': span.status,
    'start': epoch_millis(span.started_at), 'end': epoch_millis(span.ended_at),
    'model': span.model, 'provider': span.provider, 'billed_at': span.billed_at,
    'input_tokens': span.input_tokens, 'cached_tokens': span.cached_tokens,
    'cache_write_tokens': span.cache_write_tokens, 'input': span.input, 'request': span.request,
    'replayed': span.replayed, 'output': span.output, 'attributes': span.attributes
} end;

-- `given` names some rows of `_native_spans`.
create macro _outlined(given) as table
select
    _key, span_id, parent_id, run_id, instance, status, started_at, model, input_tokens, cached_tokens,
    first_seq, input is not null as has_input,
    from_json(_context('outline', {'call': _call(span)}), '{
        "offers": ["BIGINT"], "wants": ["BIGINT"], "hints": ["BIGINT"], "guesses": ["BIGINT"],
        "same_prompt": "BIGINT",
        "system": ["BIGINT"], "toolset": "BIGINT", "cacheable": "BIGINT", "reports_cache": "BOOLEAN",
        "is_suspect": "BOOLEAN", "is_summed": "BOOLEAN", "window": "BIGINT"
    }') as outline
from query_table(given) as span;

create macro _within(keys, scope) as [(hash(key, scope) >> 1)::bigint for key in keys];

-- The rows of `given`, which is like `_outlines`, each with the previous call of its conversation.
-- A side call has none. `is_loose` marks one that shares only its prompt, and no conversation.
create macro _with_previous(given) as table
with calls as materialized (
    select one.*, coalesce(conversation_id, run_id) as scope, row_number() over (order by started_at, first_seq) as place
    from query_table(given) as one
    left join (
        select run_id, min(conversation_id) as conversation_id from _native_spans where conversation_id is not null group by all
    ) using (run_id)
    -- Two layers may report one call, and then the inner counts.
    anti join (select run_id, parent_id as span_id from query_table(given) where has_input) using (run_id, span_id)
),

offered as (
    select place, hash(instance, unnest(outline.offers || _within(outline.hints, scope))) as key
    from calls where status in ('ok', 'cancelled')
),

wanted as (
    select place, hash(instance, unnest(keys)) as key, generate_subscripts(keys, 1) as rank, sure, len(keys) as last
    from (
        select place, instance, len(outline.wants) as sure,
            outline.wants || _within(outline.guesses, scope) || [outline.same_prompt] as keys
        from calls
    )
),

met as materialized (
    select
        wanted.place, offered.place as earlier_place, rank, rank <= sure as is_sure, rank = last as is_loose,
        (own.model is distinct from earlier.model)::int + (own.outline.toolset <> earlier.outline.toolset)::int
            + (own.outline.system[1] <> earlier.outline.system[1])::int as distance,
        len(list_intersect(own.outline.system, earlier.outline.system)) > 0 as has_its_prompt
    from wanted
    asof join offered on wanted.key = offered.key and wanted.place > offered.place
    join calls as own on own.place = wanted.place
    join calls as earlier on earlier.place = offered.place
    -- Other instructions and other tools make another agent.
    where (has_its_prompt or nullif(own.outline.toolset, 0) = earlier.outline.toolset)
        and not (own.model is distinct from earlier.model and own.outline.toolset = 0 and earlier.outline.toolset <> 0)
),

-- With other instructions and the same tools, it is a side call unless its own conversation goes on.
matches as materialized (
    from met where has_its_prompt or place in (select earlier_place from met where has_its_prompt and is_sure and rank <= 2)
),

sure as materialized (from matches where is_sure qualify rank = min(rank) over (partition by place)),

chosen as materialized (
    from sure
    union all
    -- A guess does not stand if the conversation is known to have gone on elsewhere.
    from matches anti join sure using (place) anti join sure as other using (earlier_place)
    qualify rank = min(rank) over (partition by place)
),

-- Of the calls that go on from the same one, the main line is itself continued, or changes least.
main as (
    select place, earlier_place, is_loose
    from (
        select
            chosen.*, status,
            if(place in (select earlier_place from chosen where not is_loose), 10, 0) - distance as claim
        from chosen join calls using (place)
    )
    qualify is_loose or status <> 'ok' or claim = max(claim) filter (status = 'ok') over (partition by earlier_place)
)

select
    calls.*, earlier.first_seq as previous_seq, earlier.outline.cacheable as previous_cacheable,
    coalesce(is_loose, false) as is_loose
from calls
left join main using (place)
left join calls as earlier on earlier.place = earlier_place;

-- The same for the calls whose `first_seq` are in `given`, and those near them, of any size.
create macro _with_previous_near(given, large) as table
with centre as materialized (
    select list(distinct instance) as instances, list(distinct conversation_id) as conversations,
        list(distinct run_id) as runs, min(first_seq) as low, max(first_seq) as high, count(*) as wanted
    from _native_spans semi join query_table(given) using (first_seq)
),

near as materialized (
    select
        first_seq, coalesce(input_tokens, 0) < 512 as is_small,
        row_number() over (partition by is_small order by
            not coalesce(run_id in runs or conversation_id in conversations, false),
            greatest(low - first_seq, first_seq - high)
        ) as nearness
    from _native_spans, centre
    where kind = 'llm' and instance in instances
    -- A small call is outlined only now.
    qualify nearness <= wanted + if(is_small, 200, 2000)
),

small as materialized (from _native_spans semi join (from near where is_small) using (first_seq)),

outlined as materialized (
    from query_table(large) semi join near using (first_seq) union all from _outlined('small')
)

from _with_previous('outlined') semi join query_table(given) using (first_seq);
