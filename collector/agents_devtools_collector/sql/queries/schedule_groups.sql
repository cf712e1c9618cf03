-- Schedules by callback. Each group brings its most telling cards: failures, then runs
-- that are going or were cut off, then the newest.
with chosen as (
    select
        * replace (left(last_error, 500) as last_error),
        coalesce(callback, '?') as label
    from schedules
    where _schedule_outlasts_clear(schedules, $after) and ($instance is null or instance = $instance)
        and ($callback is null or label = $callback)
),

groups as (
    select
        label,
        is_internal_callback(label) as is_internal,
        count(*) as schedules,
        count(*) filter (status = 'failed') as failed,
        count(*) filter (status = 'pending') as pending,
        min(first_seq) as first,
        arg_max(first_seq, [(first_seq = $selected)::int, (status = 'failed')::int, (status in ('running', 'interrupted'))::int, first_seq], $cards + $skip_cards)[$skip_cards + 1:] as shown,
        count(*) over () as total
    from chosen
    group by label
    order by is_internal, first
    limit $limit offset $skip
)

select groups.* exclude (shown), cards
from groups
join (
    select label, list(chosen order by first_seq) as cards
    from chosen
    where first_seq in (select unnest(shown) from groups)
    group by label
) using (label)
order by is_internal, first
