-- All that the page shows of the findings, in one row: under ingest, each read runs the rules.
with numbered as materialized (select *, row_number() over () as place from findings),

-- The findings about work that was open at the Clear.
kept as (
    select place from (select place, unnest(run_ids) as id from numbered where evidence[-1] <= $after)
    where id in (select run_id from _runs where _work_outlasts_clear(_runs, $after))
    union all
    select place from (select place, instance, unnest(schedule_ids) as id from numbered where evidence[-1] <= $after)
    where (instance, id) in (select (instance, schedule_id) from schedules where _schedule_outlasts_clear(schedules, $after))
    union all
    select place from (select place, unnest(evidence) as seq from numbered where evidence[-1] <= $after)
    where seq in (select unnest(steps).seq from incidents where _work_outlasts_clear(incidents, $after))
),

current as materialized (
    from numbered where coalesce(evidence[-1] > $after, true) or place in (from kept)
),

chosen as materialized (
    select * from current where $instance is null or instance is null or instance = $instance
),

marks as (
    select kind, id, arg_min(severity, place) as severity, list(distinct [rule, title]) as titles
    from (
        select 'instance' as kind, instance as id, severity, rule, title, place from current
        union all
        select 'run', unnest(run_ids), severity, rule, title, place from chosen
        union all
        select 'schedule', instance || ' ' || unnest(schedule_ids), severity, rule, title, place from chosen
    )
    where id is not null
    group by kind, id
    order by kind <> 'instance', min(place)
    limit 5000
)

select
    count(*) as total,
    (from _has_activity) as has_activity,
    count(*) filter (severity = 'error') as errors,
    (
        select coalesce(list(shown order by place), [])
        from (
            select * exclude (run_ids, schedule_ids) from chosen
            order by place
            limit $limit
        ) as shown
    ) as findings,
    (select coalesce(list(marks), []) from marks) as marks
from chosen
