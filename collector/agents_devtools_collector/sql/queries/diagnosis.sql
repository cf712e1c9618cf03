-- What `check` and the report say of the data as a whole, with its findings.
select
    (select count(*) from _events) as events,
    (select count(distinct instance_key) from _events where is_of_an_instance(type)) as instances,
    count(*) as runs,
    count(*) filter (status = 'unanswered') as unanswered_runs,
    (from _has_activity) as has_activity,
    (select coalesce(list(one), []) from _imports as one) as imports,
    sum(input_tokens) as input_tokens,
    sum(output_tokens) as output_tokens,
    round(sum(cost_usd), 12) as cost_usd,
    coalesce(bool_or(unreported > 0 or has_gap), false) as are_tokens_partial,
    are_tokens_partial or coalesce(bool_or(unpriced > 0), false) as is_cost_partial,
    (select coalesce(list(found), []) from findings as found) as findings
from _runs, (select count(*) > 0 as has_gap from _loss_periods)
