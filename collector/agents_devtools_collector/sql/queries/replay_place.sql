-- What a replay needs to know of the span $seq: how many recorded calls its run has and a fork at it
-- would replace, and the tools that must run for a replay to reach it.
with recursive own as (select run_id, span_id, parent_id, kind, sender, last_seq from _native_spans where first_seq = $seq),

its_run as (select run_id, conversation_id, first_seq, status from _native_runs semi join own using (run_id)),

-- A sender's id begins with that of its launch.
of_launch as (
    select run_id, first_seq, kind, kind = 'llm' and request is not null as is_call
    from _native_spans
    where left(sender, 8) is not distinct from (select left(sender, 8) from own)
),

onward as (
    select run_id from own
    union
    select later.run_id from _native_runs as later
    join its_run on its_run.conversation_id = later.conversation_id and its_run.first_seq < later.first_seq
),

members as materialized (
    select span_id, parent_id, kind, name, first_seq from _native_spans semi join own using (run_id)
),

above (span_id) as (
    select parent_id from own
    union
    select parent_id from members join above using (span_id)
),

tools as (
    select name, min(first_seq) as first_seq from members semi join above using (span_id)
    where kind = 'tool'
    group by name
)

select
    count(*) filter (is_call and run_id = (select run_id from own)) as calls,
    count(*) filter (is_call and first_seq >= $seq and run_id in (from onward)) as replaced,
    count(*) filter (kind = 'tool') > 0 as has_tools,
    (select coalesce(list(name order by first_seq), []) from tools) as within_tools,
    exists (from its_run where status in ('running', 'waiting')) as is_open,
    -- Only a tool whose body was watched has a `reply`, and only such a tool can pause.
    exists (
        from _events join own on subject = own.span_id and own.kind = 'tool'
        where is_of_span and seq between $seq and (select last_seq from own)
            and json_exists(_only(payload, '{"reply": {"via": true}}'), 'reply')
    ) as was_seen_to_run
from of_launch
