select
    * replace (
        _left(input, 20000) as input, _left(output, 50000) as output, counted_spans[:200] as counted_spans,
        _whole_text(error) as error, _whole_text(cause) as cause
    ),
    lacks_tokens(runs) as are_tokens_partial, lacks_cost(runs) as is_cost_partial
from _runs as runs
where run_id = $run
limit 1
