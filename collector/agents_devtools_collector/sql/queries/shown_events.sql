-- The events that the page's $view shows, or the first of each thing that it shows, as seqs between
-- commas. `export_whole` adds all else that they need.
with things as materialized (
    select first_seq from _runs
    where $view = 'runs' and if($run is not null, run_id = $run,
        _work_outlasts_clear(_runs, $after) and ($instance is null or instance = $instance) and ($status is null or status = $status)
            and ($search is null or _mentions_run(run_id, conversation_id, instance, name, input, output, error, cause, "commit", "user", $search)))
    union all
    select first_seq from (
        select instance, first_seq from schedules
        where $view = 'schedules' and _schedule_outlasts_clear(schedules, $after)
            and ($callback is null or coalesce(callback, '?') = $callback)
        union all select instance, first_seq from incidents where $view = 'recovery' and _work_outlasts_clear(incidents, $after)
        union all select instance, first_seq from _spans where kind = 'turn' and $view = 'recovery' and _work_outlasts_clear(_spans, $after)
        union all select instance, first_seq from connections where $view = 'connections' and _connection_outlasts_clear(connections, $after)
    )
    where $instance is null or instance = $instance
),

events as (
    select first_seq as seq from things
    union all
    select first_seq from _spans
    where $view = 'timeline' and _span_outlasts_clear(_spans, $after) and ($instance is null or instance = $instance)
        and ($start is null or (started_at <= at_millis($end) and coalesce(ended_at >= at_millis($start), true)))
    union all
    select seq from _events
    where $view = 'timeline' and in_scope(seq, instance, $after, $instance) and not is_of_span
        and ($start is null or ts between at_millis($start) and at_millis($end))
    union all
    select seq from _events
    where $view = 'schedules' and in_scope(seq, instance, $after, $instance)
        and is_among(type, ['schedule:duplicate_warning', 'job:backlog_warning'])
        and ($callback is null or coalesce(payload ->> 'callback', '?') = $callback)
    union all
    select seq from _filtered($instance, $channels, $errors, $search, $after) where $view = 'stream'
)

select string_agg(seq, ',') as seqs, (select count(*) from things) as things from events
