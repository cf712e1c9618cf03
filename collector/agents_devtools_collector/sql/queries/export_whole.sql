-- What an export of the events $shown needs, so that its rows are those of the whole data.
--
-- A *thing* is a run, or all that one instance calls by one id: a schedule, a socket or a recovery.
-- `own` has every event of each thing that is shown. `outside` has those that decide rows of many
-- things, such as the death of a process. Where an event of some other thing decides a row only by
-- its time, a stand-in takes its place. $turn_types and $instance_types are what the views read of
-- a whole instance, to judge one chat turn or for any other purpose.
with recursive shown as materialized (select unnest(string_split($shown::varchar, ','))::bigint as seq),

moves as materialized (
    select distinct subject, run_id, arg_max(target, seq) over (partition by subject) as target
    from (select subject, run_id, seq, if(type = 'span:update', payload ->> 'movedTo', null) as target from _events)
    where target is not null
),

-- Two instances may give their tasks the same id.
hosts as materialized (select distinct hash(instance) as instance_key, run_id as run from _host_runs),

placed as materialized (
    select
        seq, instance_key, is_of_span, subject_key,
        case when run is not null then if(hosts.run is null, hash(run), hash(instance_key, run)) end as run,
        case when subject_key is not null and not is_work and not starts_with(type, 'devtools:')
            then hash(subject_key, instance_key, 0) end as other
    from (
        select
            *, case when is_of_span then true else is_of_a_run(type) end as is_work,
            coalesce(target, run_id, if(is_work, subject, null)) as run
        from _events
        left join moves using (subject, run_id)
    )
    left join hosts using (instance_key, run)
),

-- Such as a log line, which names only its span, or the id that its run had before it was moved.
mentions as (
    select seq, instance_key, hash(unnest(coalesce(
        nullif(list_distinct([payload ->> 'spanId', payload ->> 'follows', run_id]), []), payload ->> '$.waitingSpanIds[*]'
    ))) as subject_key
    from _events
    semi join (
        from placed where not is_of_span and (run is null or run not in (select run from placed where is_of_span and run is not null))
    ) using (seq)
    where run_id is not null or contains(payload::varchar, 'panId') or contains(payload::varchar, '"follows"')
),

turns as materialized (
    select
        turns.instance, first_moment, end_moment, turns.first_seq,
        hash(hash(turns.instance), span_id) as thing,
        hash(hash(turns.instance), coalesce(turns.request_id, span_id)) as announced
    from _cloudflare_turns as turns
    join _cloudflare_work using (instance, span_id)
),

-- A thing needs all of its links. An event needs the things that it is a part of, and if it is
-- shown, also those that it is about.
links as materialized (
    select seq, run as thing, true as is_part, is_of_span from placed where run is not null
    union all
    select seq, other, true, false from placed where other is not null
    union all
    select distinct mentions.seq, run, false, false
    from mentions join (from placed where is_of_span) using (instance_key, subject_key)
    union all
    select seq, thing, false, false
    from (
        select seq, instance, moment(ts, seq) as moment from _events
        where is_among(type, $turn_types::varchar[]) and not is_of_a_run(type)
    ) as signs
    asof join turns on signs.instance = turns.instance and moment >= first_moment
    where coalesce(moment <= end_moment, true)
),

needs as materialized (
    select one.thing, other.thing as needed
    from (from links where not is_of_span) as one
    join (from links where is_part and not is_of_span) as other using (seq)
    where one.thing <> other.thing
    union
    select unnest([thing, announced]), unnest([announced, thing]) from turns
    union
    -- A recurring schedule is not overdue if a newer one has replaced it.
    select hash(hash(schedule_id), hash(instance), 0), hash(hash(newest), hash(instance), 0)
    from (select *, arg_max(schedule_id, created_at) over (partition by instance, callback) as newest from schedules)
    where interval_ms > 0 or runs >= 3
),

things as (
    select thing from links semi join shown using (seq)
    union
    select needed from needs join things using (thing)
),

linked as materialized (select distinct seq from links semi join things using (thing)),

own as materialized (
    select seq, ts, instance, sender, seq in (from linked) as is_linked
    from _events where seq in (from shown union all from linked)
),

senders as materialized (select distinct sender from own where sender is not null),

instances as materialized (
    select instance, min(ts) filter (is_linked) as began from own group by instance
),

outside as materialized (
    select seq
    from _events
    left join instances using (instance)
    where case
        when is_of_span or is_among(type, ['devtools:omitted', 'devtools:selected']) then false
        when not starts_with(type, 'devtools:') then is_among(type, $instance_types::varchar[]) and ts >= began
        when run_id is not null or (payload ->> 'follows') is not null then false
        when (payload ->> 'launch') is not null then (payload ->> 'launch') in (select left(sender, 8) from senders)
        when coalesce(payload ->> 'sender', sender) is not null then coalesce(payload ->> 'sender', sender) in (from senders)
        else agent is null or instances.instance is not null or is_among(type, $instance_types::varchar[])
    end and exists (from own)
),

-- The things whose rows can still change with time, each with the time of its last event.
unfinished as materialized (
    select rows.*, ts as heard_at
    from (
        select instance, first_seq, last_seq, null::timestamp as exposed_at from _runs where ended_at is null
        union all select instance, first_seq, last_seq, null from _spans where ended_at is null
        union all select instance, first_seq, last_seq, started_at from incidents where duration_ms is null
        union all select instance, first_seq, last_seq, opened_at from connections where closed_at is null
        union all select instance, first_seq, last_seq, coalesce(created_at, last_run_at) from schedules
    ) as rows
    join own on seq = last_seq
),

clocks as materialized (
    select
        instance, min(ts) as first_at, max(ts) as last_at, any_value(agent) is not null as is_agent,
        arg_min(seq, moment(ts, seq)) as first_seq, arg_max(seq, moment(ts, seq)) as last_seq
    from _events
    where exists (from unfinished)
    group by instance
),

-- "Now" is the last event of all for the page, and for `stuck-run` that of the instances known by then.
nows as materialized (
    select unnest([arg_max(instance, last_at), arg_max(instance, last_at) filter (is_agent)]) as instance from clocks
    union
    select latest
    from unfinished
    asof join (select first_at, arg_max(instance, last_at) over (order by first_at) as latest from clocks)
        on heard_at + interval 5 minutes >= first_at
),

-- `schedule-overdue` asks when the instance was first active after a run was due.
wakings as (
    select seq
    from (
        select instance, at_millis(epoch_millis(coalesce(last_run_at, greatest(created_at, due_at))) + coalesce(
            nullif(interval_ms, 0),
            list_max(list_transform(recent_runs[2:], lambda run, place: millis_between(recent_runs[place].ts, run.ts)))
        )) as due
        from schedules
        where first_seq in (select seq from own) and (interval_ms > 0 or runs >= 3) and due is not null
    ) as late
    asof join (select instance, ts, seq from _events where instance in (select instance from unfinished)) as later
        on late.instance = later.instance and due < ts
),

-- An eviction shows only in the work that it cut off.
evictions as materialized (
    select seq, list(distinct epoch_millis(started_at)) as began
    from (
        select started_at, min(seq) as seq
        from _evictions as evictions
        join (select instance, min(exposed_at) as exposed_at from unfinished group by instance) using (instance)
        join _events on _events.instance = evictions.instance and ts = noticed_at and not is_of_span
        where started_at >= exposed_at
        group by evictions.instance, started_at, noticed_at
    )
    group by seq
),

stand_ins as (
    select seq, epoch_millis(ts) as ms, agent, name, instance in (select instance from instances) as is_known,
        began as evicted_work
    from _events
    left join evictions using (seq)
    where seq in (
        select last_seq from clocks where instance in (select instance from unfinished)
        union all select unnest([first_seq, last_seq]) from clocks semi join nows using (instance)
            where instance not in (select instance from instances)
        union all select last_seq from clocks semi join nows using (instance)
        union all from wakings
        union all select seq from evictions
    )
)

select
    (select string_agg(seq, ',') from own) as own,
    (select string_agg(seq, ',') from outside) as outside,
    (select epoch_millis(min(ts)) from own) as first_ms,
    (select epoch_millis(max(ts)) from own) as last_ms,
    (select coalesce(list(stand_ins order by seq), []) from stand_ins) as stand_ins
