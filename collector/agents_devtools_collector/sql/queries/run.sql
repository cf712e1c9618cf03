select * replace (left(input, 20000) as input, left(output, 50000) as output, counted_spans[:200] as counted_spans),
    lacks_tokens(runs) as are_tokens_partial, lacks_cost(runs) as is_cost_partial
from runs
where run_id = $run
limit 1
