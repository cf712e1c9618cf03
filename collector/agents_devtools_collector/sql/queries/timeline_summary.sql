-- The slowest operations in view, or with $by_instance the slowest instances.
-- One that is still open counts with its time until $now.
select
    instance,
    case when not $by_instance then kind end as kind,
    case when not $by_instance then name end as name,
    count(*) as spans,
    quantile_disc(duration_ms, [0.5, 0.95]) as quantiles,
    max(taken) as longest,
    arg_max(duration_ms is null, taken) as is_open,
    count(*) filter (status = 'error') as errors,
    count(*) filter (status = 'interrupted') as interrupted,
    coalesce(arg_max(first_seq, taken), min(first_seq)) as slowest
from (
    select *, coalesce(duration_ms, case when (status = 'running' or (status = 'waiting' and ended_at is null)) and is_timed(started_at)
        then amount(millis_between(started_at, at_millis($now))) end) as taken
    from _spans
) as timed
where _span_outlasts_clear(timed, $after)
    and started_at <= at_millis($to) and (ended_at is null or ended_at >= at_millis($from))
    and ($instance is null or instance = $instance)
group by all
order by longest desc nulls last, slowest
limit 25
