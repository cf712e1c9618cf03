-- A run of a schedule was going when its process ended, or was cancelled after it had caused three
-- skipped runs. A job that was only waiting for its next run is not reported.
--
-- title: A schedule's run was cut off
-- severity: warning
-- advice: Check whether the run had already had an effect, and whether a later one made up for it.
--   Let the scheduler wait for its jobs at shutdown, and give them a timeout.
--
-- @needs _schedules where list_bool_or([one.open_runs > 0 or one.run_skips >= 3 for one in holders])
select
    instance,
    [subject] as schedule_ids,
    coalesce(callback, subject) as group_key,
    concat(
        'A run of the schedule ', quoted(coalesce(callback, subject)), ' was cut off',
        case when run_skips > 0 then ' after it had caused ' || counted(run_skips, 'skipped run') end,
        case when open_runs > 0 then ': ' || why_gone end, '.'
    ) as summary,
    [run_seq, if(open_runs > 0, gone_seq, last_skip.seq)] as evidence
from _schedule_holders
where if(open_runs > 0, fate <> 'unsent', run_step = 'interrupt' and run_skips >= 3)
