-- The outline of each span of a run that has changed since $since.
select
    first_seq as seq, last_seq, span_id, parent_id, kind, left(name, 120) as name, status, inferred, replayed,
    epoch_millis(started_at) as start, epoch_millis(ended_at) as end, is_timed(started_at) as is_timed,
    duration_ms, first_token_ms, input_tokens, output_tokens, cost_usd,
    case when kind = 'tool' then _head(input, 120) end as arguments,
    case when kind in ('llm', 'tool') then left(_only(attributes, '{"given": 20}') ->> 'given', 20) end as given,
    kind in ('try', 'tool') and json_exists(_only(attributes, '{"edit": 1}'), 'edit') as is_edited,
    kind = 'step' and (attributes ->> 'role') is not null as is_message,
    kind in ('llm', 'tool', 'handoff') or status = 'waiting' or reasoning is not null
        or is_message or _head(output, 8) = '{"card":' as is_in_chat
from _spans
where run_id = $run and last_seq > $since
