-- An instance had ten or more live schedules for one callback at the same time, or the SDK warned
-- of duplicates. A one-off schedule is live until it runs, and a recurring one until it is
-- cancelled or its scheduler stops. Neither outlives its process.
--
-- title: Schedules pile up
-- severity: warning
-- advice: Look for code that schedules on every start, connection or message. Check for an
--   existing schedule first, or make the call idempotent, and cancel the extra ones.
--
-- @needs _types where type in ('schedule:create', 'schedule:duplicate_warning')
with suspects as (
    -- A quick first test, without events: a schedule may still have been waiting when nine more were made.
    select instance, callback
    from _schedules
    where kind = 'schedule' and created_at is not null
    qualify lead(created_at, 9) over (partition by instance, callback order by created_at, first_seq)
        <= if((last_step = 'create' and runs is null and not is_cancelled) or interval_ms > 0, 'infinity', last_at)
),

crowded as (
    select _key, instance, subject, callback, interval_ms > 0 as recurs, runs
    from _schedules
    semi join suspects using (instance, callback)
    where kind = 'schedule' and created_at is not null
),

steps as materialized (
    select crowded.*, sender, type, seq, moment(ts, seq) as moment
    from crowded
    join (select subject_key, instance_key, type, ts, seq, if(isolate, null, sender) as sender from _events)
        on subject_key = _key and instance_key = hash(instance)
    where starts_with(type, 'schedule:')
),

processes as (
    select sender, max(moment(ts, seq)) + 1 as last_heard
    from _events
    where sender in (select sender from steps)
    group by sender
),

lives as materialized (
    select
        instance, callback, subject,
        min(seq) filter (type = 'schedule:create') as seq,
        min(moment) filter (type = 'schedule:create') as created,
        least(max(last_heard), case
            when any_value(recurs) then min(moment) filter (type in ('schedule:cancel', 'schedule:stop'))
            when any_value(runs) > 1 then max(moment)
            else min(moment) filter (type <> 'schedule:create')
        end) as released
    from steps
    left join processes using (sender)
    group by instance, callback, subject, sender
    having created is not null and coalesce(created < released, true)
),

levels as (
    select instance, callback, change.moment,
        sum(change.step) over (partition by instance, callback order by change.moment) as held
    from (
        select instance, callback,
            unnest([{'moment': created, 'step': 1}, {'moment': released, 'step': -1}]) as change
        from lives
    )
    where change.moment is not null
),

peaks as (
    select instance, callback, max(held) as held, arg_max(moment, (held, moment)) as peak
    from levels
    group by all
    having max(held) >= 10
),

piles as (
    select instance, callback, held, max(seq, 20) as seqs, list(subject) as schedule_ids
    from peaks
    join lives using (instance, callback)
    where created <= peak and coalesce(released > peak, true)
    group by all
),

warnings as (
    select
        instance,
        coalesce(payload ->> 'callback', '?') as callback,
        max(amount(try_cast(payload ->> 'count' as bigint))) as reported,
        max(seq, 20) as warned
    from _events
    where type = 'schedule:duplicate_warning'
    group by all
)

select
    instance, schedule_ids,
    callback as group_key,
    if(
        held is not null,
        concat(counted(held, 'schedule'), ' of ', quoted(callback), ' were live at once.'),
        concat('The SDK warned of ', reported || ' ', 'duplicate schedules of ', quoted(callback), '.')
    ) as summary,
    coalesce(seqs, []) || coalesce(warned, []) as evidence
from piles
full join warnings using (instance, callback)
