-- What the model calls and tools beneath $parents go on from: a call from the one before it, and a
-- tool from the call that asked for it. A call that begins a conversation has its prompt instead.
with members as materialized (
    select first_seq, parent_id, kind, input, output, attributes
    from _native_spans
    where run_id = $run and kind in ('llm', 'tool') and parent_id in (select unnest($parents::varchar[]))
),

requests as (
    select first_seq, parent_id, unnest(_only(output, '{"tool_calls": {"id": true}}') ->> '$.tool_calls[*].id') as call_id
    from members
    where kind = 'llm'
)

select
    first_seq as seq, previous_seq,
    case when previous_seq is null then left(_last_text(input, 'user'), 120) end as task
from members
join (select first_seq, previous_seq from _calls where run_id = $run) using (first_seq)
union all
-- Some servers give every call the same id, and then it tells nothing.
select tools.first_seq, min(requests.first_seq), null
from members as tools
join requests on requests.parent_id = tools.parent_id and requests.call_id = (tools.attributes ->> 'tool_call_id')
where kind = 'tool'
group by tools.first_seq
having count(*) = 1
