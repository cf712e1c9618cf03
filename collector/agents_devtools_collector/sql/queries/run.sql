select * replace (left(input, 20000) as input, left(output, 50000) as output, counted_spans[:200] as counted_spans)
from runs
where run_id = $run
limit 1
