-- The runs to compare, or only $run, oldest first. A digest is of the whole text.
select
    run_id, conversation_id, instance, name, "user", status,
    _left(coalesce(cause, error), 2000) as error,
    _left(input, 2000) as input, md5(_whole_text(input)) as input_digest,
    _left(output, 2000) as answer, md5(_whole_text(output)) as answer_digest,
    duration_ms, input_tokens, output_tokens, cost_usd,
    lacks_tokens(runs) as are_tokens_partial,
    lacks_cost(runs) as is_cost_partial,
    spans, edited
from _runs as runs
where $run is null or run_id = $run
order by started_at nulls first, first_seq
