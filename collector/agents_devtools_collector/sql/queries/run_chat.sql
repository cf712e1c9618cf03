-- What some spans of a run said or did.
with wanted as materialized (
    from _spans where run_id = $run and first_seq in (select unnest($seqs::bigint[]))
),

shown as materialized (
    select
        * replace (
            _only(output, '{"card": true, "reasoning": 20000, "tool_calls": {"function": {"name": true}}}') as output,
            _only(attributes, '{"role": true, "waiting_for": true, "citations": true, "failed_attempt": 600, "unread": 600}') as attributes
        ),
        output as all_output,
        is_cut_short(wanted.attributes, request) as hit_limit,
        lacks_content(kind, input, request, wanted.attributes) as lacks_content,
        case when kind in ('llm', 'step') then _last_text(output, 'assistant') end as said
    from wanted
)

select
    first_seq as seq, last_seq,
    _left(said, 50000) as text,
    coalesce(_left(reasoning, 20000), if(kind = 'llm', left(output ->> 'reasoning', 20000), null)) as reasoning,
    attributes ->> 'role' as role,
    case when kind <> 'llm' then coalesce(_start(input, 300), '') end as arguments,
    case when kind <> 'llm' then _start(all_output, 600) end as result,
    case when kind = 'llm' then output ->> '$.tool_calls[*].function.name' end as calls,
    hit_limit, lacks_content,
    attributes ->> 'failed_attempt' as failed_attempt,
    attributes ->> 'unread' as unread,
    left(error, 600) as error,
    left(coalesce(
        attributes ->> '$.waiting_for[0].message', attributes ->> '$.waiting_for.question',
        attributes ->> '$.waiting_for.reason', attributes ->> 'waiting_for'
    ), 600) as waiting_for,
    shown.waiting_for as wait_reason,
    source_lines -> '$[#-1]' as line,
    -- Check its shape, since a tool's own data, such as a payment card, may also be under `card`.
    case when json_type(output, '$.card.title') = 'VARCHAR' or json_type(output, '$.card.items') = 'ARRAY'
        then output -> 'card' end as card,
    json_keys(if(json_exists(output, 'card'), _whole(all_output), output)) = ['card']
        and list_has_all(['title', 'reason', 'items'], json_keys(output, '$.card')) as is_only_card,
    attributes -> 'citations' as citations
from shown
