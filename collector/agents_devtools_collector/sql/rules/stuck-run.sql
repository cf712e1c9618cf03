-- A step has made no progress, and nothing else has happened in its run. For Python and Node this
-- is `info` after one minute and a warning after five. For other sources it takes five minutes,
-- measured by the times of later events. The rule ignores sleeping tasks, live sessions such as
-- voice calls, and steps that wait for a person, a debugger or a breakpoint. The finding disappears
-- when the run continues.
--
-- title: A run is stuck
-- severity: warning
-- advice: Give the open step a timeout. If the work did end, its end was not reported: look for a
--   path that leaves the span open, or a gap in the recording.
--
-- @per run
-- @needs _troubled_runs where status = 'running'
with watched as materialized (
    select run_id, span_id, parent_id, kind, name, first_seq, started_at, last_look, source_lines
    from _native_spans
    where last_look is not null
),

-- Such a socket stays open, and silent, for as long as the person at the other end likes.
in_session as materialized (
    select run_id from _native_spans
    where status = 'running' and kind = 'llm'
        and (attributes ->> 'api') = 'unread' and starts_with(attributes ->> 'url', 'ws')
),

-- Our client reports on open spans while the run is silent, and that tells how long it has stood still.
standing as (
    select
        watched.*, runs.instance, runs.name as run_name, runs.first_seq as run_seq, runs.failed_attempt,
        least(last_look.still_ms, millis_between(moved_at, last_look.ts)) as still_ms
    from watched
    join (from _troubled_runs where status = 'running') as runs using (run_id)
    join (
        select run_id, max(ts) as moved_at from _events
        where run_key in (select hash(run_id) from watched) and type <> 'span:waiting'
        group by run_id
    ) using (run_id)
    where last_look.still_ms is not null and coalesce(last_look.reason, '') <> 'loop'
        and run_id not in (select run_id from watched where last_look.reason in ('person', 'debugger', 'breakpoint'))
        and run_id not in (from in_session)
),

stood as (
    select
        instance, run_id,
        concat_ws(':', run_name, name, source_lines ->> '$[#-1][0]') as group_key,
        followed_by(concat(
            'The run ', quoted(coalesce(run_name, run_id)), ' has made no progress for at least ',
            format_duration(still_ms),
            case when parent_id is not null then concat(' in ', kind, ' ', quoted(name)) end,
            coalesce('. It waits at ' || own_line(source_lines), '.')
        ), failed_attempt) as summary,
        [run_seq, last_look.seq] as evidence,
        if(still_ms < 300000, 'info', 'warning') as severity,
        'Look at what that line waits for, such as a lock that is never released or a server that '
            || 'never answers. Give the wait a timeout.' as advice
    from standing
    where still_ms >= 60000
    qualify row_number() over (partition by run_id order by started_at desc, first_seq desc) = 1
),

open_runs as materialized (
    select * from _troubled_runs
    where status = 'running' and is_timed(started_at)
        -- OTLP reports only spans that have ended, so silence there shows nothing.
        and (cause_span_id is not null or missing_spans = 0)
        -- A tool that was asked for may never be run, as in structured output.
        and step_is_inferred is not true
        and run_id not in (select run_id from _native_spans where status = 'waiting')
        and run_id not in (select run_id from watched)
        and run_id not in (from in_session)
),

signs_of_life as (
    select first_seq, ts, seq, type from open_runs join _events on run_key = hash(open_runs.run_id)
    union all
    select first_seq, ts, seq, type from open_runs join _events on seq = last_seq
),

silences as (
    select first_seq, max(ts) as heard_at, max(seq) as heard_seq
    from signs_of_life
    group by first_seq
    having arg_max(type, moment(ts, seq)) <> 'task:waiting'
),

-- "Now" is the latest event of the instances that were active by then. One that first appears much
-- later may have a wrong clock, or come from another recording.
times as (
    select first_at, max({'ts': active_at, 'seq': active_seq}) over (order by first_at) as now
    from _clocks
)

select
    instance, run_id,
    concat_ws(':', name, step) as group_key,
    concat(
        'The run ', quoted(coalesce(name, run_id)), ' has been silent for ',
        format_duration(millis_between(heard_at, now.ts)), ' in ' || step, '.'
    ) as summary,
    [first_seq, heard_seq] as evidence
from open_runs
join silences using (first_seq)
asof join times on heard_at + interval 5 minutes >= first_at
where millis_between(heard_at, now.ts) >= 300000 and now.seq > heard_seq
union all by name
from stood
