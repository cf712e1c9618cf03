-- The spans of some runs in the order in which they began, with texts of $longest characters.
-- Without that limit, the texts may be references, or abridged.
with members as materialized (from _spans where run_id in (select unnest($runs::varchar[])))

select
    run_id, span_id, parent_id, kind, name, status, model, duration_ms,
    input_tokens, output_tokens, cost_usd, first_seq, inferred, location, waiting_for,
    self_ms, retry, is_critical, replayed,
    if(kind = 'llm' and status <> 'ok', (attributes ->> 'replay_miss') is not null, false) as is_replay_miss,
    case when kind = 'try' then left(_whole(attributes) ->> 'edit', 4000) end as edit,
    own_line(source_lines) as line,
    if($longest is null, error, _left(error, $longest::bigint)) as error,
    if($longest is null, input::varchar, _head(input, $longest::bigint)) as input,
    if($longest is null, output::varchar, _head(output, $longest::bigint)) as output,
    case when $longest is null then request::varchar end as request
from members
join _timing('members') using (first_seq)
order by started_at, first_seq
