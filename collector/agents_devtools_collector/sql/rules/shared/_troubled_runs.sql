-- Those of `_broken_runs` that are being judged, each with the step that is to blame.
--
-- @per run
-- @needs _broken_runs where _is_judged(run_id)
select
    runs.*,
    case when step.parent_id is not null
        then concat_ws(' ', if(step.kind = step.name, 'step', step.kind), quoted(step.name)) end as step,
    step.last_seq as step_seq,
    step.name as step_name,
    step.kind as step_kind,
    -- A tool's own requests and commands are steps beneath it.
    step.kind = 'tool' or (step.kind = 'step' and (step.run_id, step.parent_id) in (
        select (run_id, span_id) from _native_spans where kind = 'tool' and status = 'error'
    )) as is_in_tool,
    step.inferred as step_is_inferred,
    own_line(step.source_lines) as step_line,
    'An attempt had failed: ' || clipped(step.failed_attempt) as failed_attempt,
    step.causes -> '$[#-1]' as root_cause
from (from _broken_runs where _is_judged(run_id)) as runs
left join (
    select run_id, span_id, parent_id, kind, name, causes, inferred, source_lines, first_seq, last_seq,
        case when kind = 'llm' then attributes ->> 'failed_attempt' end as failed_attempt
    from _reported_spans
    where status <> 'ok'
) as step
    on step.run_id = runs.run_id and step.span_id = cause_span_id
    and step.first_seq between runs.first_seq and runs.last_seq
