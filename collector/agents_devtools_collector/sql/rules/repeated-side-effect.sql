-- A tool call that had already succeeded ran again with the same arguments. The rule looks at later
-- attempts of a recovery, at retries of a failed step, and at the run that resumes a paused, failed
-- or interrupted conversation. Without a conversation id, the resuming run is the process's next
-- run with the same name and prompt. The rule ignores calls that the model asked for again after it
-- saw the first result, spans with `idempotent=True`, and results that a replay served.
--
-- title: A finished tool call ran again
-- severity: warning
-- advice: If the tool changes anything, it has done so twice. Save its result before going on, or
--   pass an idempotency key. If repeating it is safe, set `idempotent=True` on its span.
--
-- @per thread
-- @needs _native_spans where kind = 'tool' and (exists (from _broken_runs) or exists (from incidents)
-- @needs     or exists (from _native_runs where errors > 0)) offset 1
with alike as (
    select
        run_id, instance, first_seq, started_at, errors, conversation_id,
        case when conversation_id is null then _task(sender, name, input) end as task,
        run_id in (select run_id from _broken_runs where status <> 'running') as is_broken
    from _native_runs
),

-- Without a conversation id, a broken run is continued by the process's next run with the same name and prompt.
threads as materialized (
    select
        run_id, instance, first_seq, started_at, errors, conversation_id,
        coalesce(
            conversation_id,
            case when is_broken or lag(is_broken) over (
                partition by instance, task order by started_at, first_seq
            ) then task end,
            task || run_id,
            run_id
        ) as thread
    from alike
),

disturbed as materialized (
    select run_id, conversation_id is not null as has_conversation, thread, lag(run_id) over (
        partition by instance, thread order by started_at, first_seq
    ) as previous_run
    from threads
    where thread in (
        select thread from threads
        where errors > 0
            or run_id in (select run_id from _broken_runs union all select run_id from incidents)
    )
),

repeats as materialized (
    select
        instance, run_id, previous_run, name, parent_id, started_at, first_seq, duration_ms, input,
        has_conversation,
        lag({
            'run_id': run_id, 'parent_id': parent_id, 'status': status,
            'ended_at': ended_at, 'seq': last_seq, 'call_id': attributes ->> 'tool_call_id'
        }) over (
            partition by instance, thread, name, _digest(_comparable(input))
            order by started_at, first_seq
        ) as earlier
    from _native_spans
    join disturbed using (run_id)
    where if(kind = 'tool' and status not in ('waiting', 'cancelled'), is_whole(_comparable(input)), false)
        and (attributes ->> 'idempotent') is distinct from 'true' and not replayed
    qualify earlier['status'] = 'ok' and earlier['ended_at'] <= started_at
),

attempts as (
    select instance, run_id, ended_at, step.ts
    from (select instance, run_id, incident_id, ended_at, unnest(steps) as step from incidents)
    -- The retry of a model call runs no tool.
    where step.step = 'attempt' and not starts_with(incident_id, 'retry-')
),

-- Each with the time at which the earlier attempt was given up.
reasons as materialized (
    select repeats.first_seq, 'a recovery' as reason, attempts.ts as since
    from repeats
    join attempts using (instance, run_id)
    where attempts.ts between earlier.ended_at and started_at
        and coalesce(started_at <= attempts.ended_at, true)
        and (has_conversation or earlier.run_id = run_id)
    union all
    select repeats.first_seq, 'a retry', failed.ended_at
    from repeats
    join _native_spans as failed on failed.run_id = earlier.run_id and failed.span_id = earlier.parent_id
    join _native_spans as again on again.run_id = repeats.run_id and again.span_id = repeats.parent_id
    where failed.status in ('error', 'interrupted') and failed.run_id = again.run_id
        and failed.span_id <> again.span_id and failed.name = again.name
    union all
    select
        repeats.first_seq,
        case broken.status when 'waiting' then 'a resume' when 'error' then 'a retry' else 'a crash' end,
        earlier.ended_at
    from repeats
    join _broken_runs as broken on broken.run_id = earlier.run_id and broken.run_id = previous_run
    join _native_runs as later on later.run_id = repeats.run_id
    -- A new question after a failure may well need the same call.
    where broken.status = 'waiting'
        or (broken.status <> 'running' and broken.prompt is not null and (later.input is null or broken.prompt = hash(later.input)))
),

suspects as materialized (
    from repeats
    join (select first_seq, min(reason) as reason, max(since) as since from reasons group by first_seq) using (first_seq)
),

model_calls as materialized (
    select first_seq as seq, run_id, started_at, ended_at, input, _digest(_comparable(input)) as history
    from _native_spans
    where kind = 'llm' and status = 'ok' and run_id in (select unnest([run_id, earlier.run_id]) from suspects)
),

-- A program that goes back to a checkpoint asks the model again too, but without the first result.
asked_anew as (
    select first_seq
    from suspects
    asof join model_calls as asker on asker.run_id = suspects.run_id and asker.started_at <= suspects.started_at
    where asker.started_at >= earlier.ended_at and asker.ended_at > since and case
        when earlier.call_id is not null and _value_contains(asker.input, '"' || earlier.call_id || '"') then true
        when asker.input is null then earlier.run_id = suspects.run_id or reason = 'a resume'
        when exists (
            from model_calls as old
            where old.run_id = earlier.run_id and old.started_at < earlier.ended_at and old.history = asker.history
        ) then false
        -- With no id to look for, or a history that the provider keeps, nothing shows that it went back.
        else earlier.call_id is null and (earlier.run_id = suspects.run_id or has_conversation)
            or asker.seq in (select first_seq from _calls where has_held_history)
    end
)

select
    instance, run_id,
    name as group_key,
    concat(
        'The tool ', quoted(name), ' had succeeded, and ran again after ', reason,
        ' with the same arguments: ', clipped(_head(input, 301))
    ) as summary,
    [earlier.seq, first_seq] as evidence,
    duration_ms as wasted_ms
from suspects
anti join asked_anew using (first_seq)
