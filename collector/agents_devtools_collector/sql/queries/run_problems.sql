-- The findings of one run, worst first, each with the number of other runs that have it too.
select own.*, len(run_ids) - 1 as other_runs
from (select *, row_number() over () as place from _findings_by_run where run_id = $run) as own
join findings on findings.rule = own.rule and findings.severity = own.severity and findings.group_key = own.group_key
    and findings.instance is not distinct from own.instance
order by own.place
