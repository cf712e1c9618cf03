-- A run of a schedule is still going, and holds up the next ones: three have been skipped, or one
-- has and it has lasted a minute. Without skips, it has lasted three of its intervals and is a
-- minute late, by the events of its instance. The finding clears when the run ends.
--
-- title: A schedule's run is stuck
-- severity: warning
-- advice: Give the job a timeout, and look at what it waits for. If it is only slow, lengthen its
--   interval or let its runs overlap.
--
-- @needs _schedules where list_bool_or([one.open_runs > 0 for one in holders])
with going as (
    select *, millis_between(run_at, active_at) as lasted_ms
    from _schedule_holders
    join _clocks on instance_key = hash(instance)
    where open_runs > 0 and fate is null
)

select
    instance,
    [subject] as schedule_ids,
    coalesce(callback, subject) as group_key,
    concat(
        'A run of the schedule ', quoted(coalesce(callback, subject)), ' is still going',
        case when is_timed(run_at) then ' after at least ' || format_duration(lasted_ms) end,
        case when run_skips > 0 then ', and has caused ' || counted(run_skips, 'skipped run') end, '.'
    ) as summary,
    [run_seq, if(run_skips > 0, last_skip.seq, active_seq)] as evidence
from going
where run_skips >= 3 or (run_skips > 0 and lasted_ms >= 60000)
    or (interval_ms > 0 and lasted_ms > greatest(3 * interval_ms, interval_ms + 60000))
