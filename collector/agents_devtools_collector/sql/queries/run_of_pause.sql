-- The run in which a pause is. The program knows only $run, which is not the id of an inferred run.
select run_id, status, left(coalesce(_whole_text(error), _left(output, 200)), 200) as outcome
from _runs
where run_id = coalesce((select any_value(run_id) from _spans where span_id = $span), $run)
limit 1
