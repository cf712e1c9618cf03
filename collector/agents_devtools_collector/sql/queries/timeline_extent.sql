-- When the data begins and ends, and the long gaps in which nothing was going on.
-- Gaps are sought between slots of about four seconds.
with slots as (
    select epoch_us(ts) >> 22 as slot, min(ts) as first_ts, max(ts) as last_ts
    from _events
    where seq > coalesce($after, 0) and is_timed(ts) and ($instance is null or instance = $instance)
    group by slot
),

extent as (
    select min(first_ts) as first_ts, max(last_ts) as last_ts from slots
),

gaps as (
    select lag(last_ts) over (order by slot) as began, first_ts as ended
    from slots
    qualify millis_between(began, ended)
        > greatest(10000, (select millis_between(first_ts, last_ts) * 0.02 from extent))
),

open_or_long as materialized (
    select status, kind, started_at, ended_at, duration_ms, last_seq
    from _spans
    where ($instance is null or instance = $instance) and (ended_at is null or duration_ms >= 10000)
),

-- A silence within a span is slow work, which is worth seeing at its true length. Only a whole
-- agent that lasts over an hour is taken to idle. So is a span that has been open for an hour,
-- since its end may never come.
work as (
    select started_at, coalesce(ended_at, started_at + interval 1 hour) as ended_at
    from open_or_long
    where status = 'running' or (status = 'waiting' and ended_at is null) or (
        status <> 'waiting' and duration_ms >= 10000
        and (duration_ms <= 3600000 or kind not in ('agent', 'turn', 'task', 'fiber'))
    )
),

-- Over OTLP, such a span may begin within the gap.
idle as (
    select [epoch_millis(began), epoch_millis(least(ended, min(started_at)))] as gap
    from gaps
    left join work on started_at < ended and ended_at >= ended
    group by began, ended
    having gap[2] - gap[1] > 10000
)

-- A span that comes over OTLP has no event at its start.
select
    epoch_millis(least(first_ts, first_start)) as first,
    epoch_millis(coalesce(last_ts, last_sign)) as last,
    (select coalesce(list(gap order by gap), []) from idle) as gaps,
    exists (from open_or_long where ended_at is null and _work_outlasts_clear(open_or_long, $after) and is_timed(started_at)) as has_running
from extent, (
    select min(started_at) as first_start, max(greatest(started_at, ended_at)) as last_sign
    from _reported_spans
    where _span_outlasts_clear(_reported_spans, $after) and is_timed(started_at)
        and ($instance is null or instance = $instance)
)
