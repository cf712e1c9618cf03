-- The spans of some runs in the order in which they began, with texts of $longest characters.
select
    run_id, span_id, parent_id, kind, name, status, model, duration_ms,
    input_tokens, output_tokens, cost_usd, first_seq,
    left(error, coalesce($longest, 100000000)) as error,
    left(input::varchar, coalesce($longest, 100000000)) as input,
    left(output::varchar, coalesce($longest, 100000000)) as output,
    case when $longest is null then request::varchar end as request
from spans
where run_id in (select unnest($runs::varchar[]))
order by started_at, first_seq
