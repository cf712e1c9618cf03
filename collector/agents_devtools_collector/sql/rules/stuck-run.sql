-- A run has a step open and has been silent for five minutes, by the events that arrived
-- meanwhile. It is not waiting for a person, nor a task that sleeps. The finding clears when the
-- run carries on.
--
-- title: A run is stuck
-- severity: warning
-- advice: Give the open step a timeout. If the work did end, its end was not reported: look for a
--   path that leaves the span open, or a gap in the recording.
with open_runs as materialized (
    select * from _troubled_runs
    where status = 'running' and is_timed(started_at)
        -- OTLP reports only spans that have ended, so silence there shows nothing.
        and (cause_span_id is not null or missing_spans = 0)
        -- A tool that was asked for may never be run, as in structured output.
        and step_is_inferred is not true
        and run_id not in (select run_id from _native_spans where status = 'waiting')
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
