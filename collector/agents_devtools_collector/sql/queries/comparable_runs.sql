-- Runs to compare with the one that began at $started: first the latest earlier one with its prompt.
select
    run_id, status, started_at, left(coalesce(input, name, run_id), 60) as label,
    coalesce(
        if(left(input, 2000) <> left($prompt, 2000), false, _left(input, 20000) = $prompt),
        input is null and $prompt is null and name = $name, false
    ) as is_same
from _runs
where run_id is distinct from $run
order by is_same desc, started_at <= $started::timestamp desc, started_at desc, first_seq desc
limit 50
