-- A recurring schedule has not run for three of its intervals, and is a minute late or more,
-- although its instance stayed active for a whole interval after it was due. Without a declared
-- interval, it takes three runs, and the longest gap between them counts. A schedule that was
-- cancelled, was replaced by another of its callback, or went with its scheduler, process or agent
-- is not overdue. Nor is one whose run is still going, which `schedule-stuck` reports.
--
-- title: A recurring schedule has stopped
-- severity: warning
-- advice: Check whether its last run hung, whether the alarm or timer was overwritten, and whether
--   it was removed without a cancel being reported.
--
-- @needs _schedules where interval_ms > 0 or runs >= 3
with recurring as (
    select
        instance, subject, callback, last_seq,
        coalesce(nullif(interval_ms, 0), list_max(list_transform(
            recent_runs[2:], lambda run, place: millis_between(recent_runs[place].ts, run.ts)
        ))) as every_ms,
        greatest(last_run_at, created_at, due_at) as since,
        last_run_at, last_at
    from _schedules
    anti join _gone_senders using (sender)
    left join _destroyed using (instance)
    where kind = 'schedule' and not is_cancelled and not is_stopped and last_step <> 'retry'
        and coalesce(destroyed_at < last_at, true)
        and first_seq not in (select first_seq from _schedule_holders where open_runs > 0 and fate is null)
        and recurs and (interval_ms > 0 or runs >= 3)
),

newest as (
    select instance, callback, max(created_at) as newest_at from _schedules group by all
),

late as materialized (
    select *, millis_between(since, active_at) as silent_ms
    from recurring
    join _clocks on instance_key = hash(instance)
    left join newest using (instance, callback)
    where silent_ms > greatest(3 * every_ms, every_ms + 60000) and is_timed(since)
        and coalesce(newest_at <= last_at, true)
),

-- After a gap in the recording, a schedule has one more interval before it is overdue.
awake as (
    select late.instance, late.subject, min(ts) as awake_at
    from late
    join _events using (instance_key)
    where ts > at_millis(epoch_millis(since) + every_ms)
    group by all
)

select
    instance,
    [subject] as schedule_ids,
    coalesce(callback, subject) as group_key,
    concat(
        'The schedule ', quoted(coalesce(callback, subject)),
        if(last_run_at is null, ' should run every ', ' ran every '), format_duration(every_ms),
        ', but has not run for ', format_duration(silent_ms), ' while its instance was active.'
    ) as summary,
    [last_seq, active_seq] as evidence
from late
join awake using (instance, subject)
where millis_between(awake_at, active_at) >= every_ms
