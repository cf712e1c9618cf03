-- What each span of a run adds to the run's totals, so that any sum of them counts nothing twice.
select unnest(span_shares, recursive := true)
from _native_usage
where run_id = $run
