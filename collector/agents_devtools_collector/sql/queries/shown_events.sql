-- The events behind what the page's $view shows, and how many things those are. Their seqs are
-- listed only if $wanted.
with shown_runs as materialized (
    select run_id, instance, first_seq, last_seq from _runs
    where $view = 'runs' and if($run is not null, run_id = $run,
        in_scope(last_seq, instance, $after, $instance) and ($status is null or status = $status)
            and ($search is null or _mentions_run(run_id, conversation_id, instance, name, input, output, error, cause, "commit", "user", $search)))
),

others as materialized (
    from (
        select instance, schedule_id as subject, first_seq, last_seq from schedules
        where $view = 'schedules' and ($callback is null or coalesce(callback, '?') = $callback)
        union all select instance, incident_id, first_seq, last_seq from incidents where $view = 'recovery'
        union all select instance, span_id, first_seq, last_seq from _spans where kind = 'turn' and $view = 'recovery'
        union all select instance, connection_id, first_seq, last_seq from connections where $view = 'connections'
    )
    where in_scope(last_seq, instance, $after, $instance)
),

things as materialized (from others union all select instance, run_id, first_seq, last_seq from shown_runs),

own as materialized (
    select seq, sender from _events where run_id in (select run_id from shown_runs)
    union
    select seq, sender from _events
    -- Cloudflare's work may have an id of ours, and is then known by its first event.
    semi join (
        select first.instance, first.subject, first_seq, last_seq from things join _events as first on first.seq = first_seq
    ) as one on one.instance = _events.instance and one.subject = _events.subject and seq between first_seq and last_seq
    union
    select seq, sender from _events where seq in (select last_seq from things) and not is_of_span
    union
    select seq, sender from _filtered($instance, $channels, $errors, $search, $after)
    where $view in ('stream', 'timeline') and coalesce(ts between at_millis($start) and at_millis($end), true)
),

-- Without the end of its process, work that was cut off would seem to run.
events as (
    select seq from own
    union
    select seq from _events
    where $view not in ('stream', 'timeline') and starts_with(type, 'devtools:client:') and subject in (select sender from own)
)

select count(*) as events, (select count(*) from things) as things, list(seq order by seq) filter ($wanted) as seqs
from events
