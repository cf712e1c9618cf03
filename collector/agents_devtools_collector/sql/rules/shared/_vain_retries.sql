-- For each run that failed recoveries ended: a sentence on the last of them, and the last event of each.
--
-- @per run
-- @needs _unmended_recoveries
select
    ended_run as run_id,
    concat(
        arg_max(outcome, recoveries.last_seq),
        case when count(*) > 1 then ', the last of ' || count(*) || ' that failed' end,
        -- The run's own summary usually has the reason already.
        if(contains(coalesce(any_value(cause), any_value(error), ''), left(last_reason, 40)), '.',
            coalesce(': ' || clipped(last_reason), '.'))
    ) as retries,
    last_reason as retried_for,
    list(recoveries.last_seq) as retry_seqs
from (
    select *, arg_max(reason, last_seq) over (partition by ended_run) as last_reason from _unmended_recoveries
) as recoveries
join _troubled_runs on _troubled_runs.run_id = ended_run
group by ended_run, last_reason
