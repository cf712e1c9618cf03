-- What some spans of a run said or did.
with wanted as materialized (
    from _spans where run_id = $run and first_seq in (select unnest($seqs::bigint[]))
),

shown as materialized (
    select * replace (
        case when kind <> 'llm' then _whole(input) end as input,
        _whole(output) as output, _whole(attributes) as attributes
    )
    from wanted
)

select
    first_seq as seq, last_seq,
    case when kind in ('llm', 'step') then left(last_text(output, 'assistant'), 50000) end as text,
    left(coalesce(reasoning, if(kind = 'llm', output ->> 'reasoning', null)), 20000) as reasoning,
    attributes ->> 'role' as role,
    case when kind <> 'llm' then left(coalesce(input ->> '$', ''), 300) end as arguments,
    case when kind <> 'llm' then left(output ->> '$', 600) end as result,
    case when kind = 'llm' then output ->> '$.tool_calls[*].function.name' end as calls,
    is_cut_short(attributes ->> 'finish_reason') as hit_limit,
    left(error, 600) as error,
    left(coalesce(
        attributes ->> '$.waiting_for[0].message', attributes ->> '$.waiting_for.question',
        attributes ->> '$.waiting_for.reason', attributes ->> 'waiting_for'
    ), 600) as waiting_for,
    shown.waiting_for as wait_reason,
    source_lines -> '$[#-1]' as line,
    -- A payment card, say, has the same key.
    case when json_type(output, '$.card.title') = 'VARCHAR' or json_type(output, '$.card.items') = 'ARRAY'
        then output -> 'card' end as card,
    json_keys(output) = ['card'] and list_has_all(['title', 'reason', 'items'], json_keys(output, '$.card')) as is_only_card,
    attributes -> 'citations' as citations
from shown
