-- A run ended in an error. The summary gives the error that ended it, the step that it came from
-- where that is known, its root cause and the user's line. An error that the agent handled is no finding.
--
-- title: A run failed
-- severity: error
-- advice: Start at the step that failed first: its input and stack show the cause, which any
--   errors above it only pass on.
select
    instance, run_id,
    -- Errors that differ only in ids and amounts are the same fault; status codes are not.
    concat_ws(':', name, step, regexp_replace(
        left(coalesce(cause, error), 300), '[0-9a-f-]{8,}|\d{4,}|\d+\.\d+', '#', 'g'
    )) as group_key,
    concat(
        'The run ', quoted(coalesce(name, run_id)), ' failed', ' in ' || step,
        coalesce(': ' || clipped(coalesce(cause, error)), '.'),
        if((root_cause ->> 'relation') = 'context', ' (while handling ', ' (caused by ')
            || clipped(root_cause ->> 'error') || ')',
        ' At ' || step_line
    ) as summary,
    [step_seq, last_seq] as evidence,
    duration_ms as wasted_ms,
    coalesce(input_tokens + output_tokens, input_tokens, output_tokens) as wasted_tokens,
    cost_usd as wasted_usd
from _troubled_runs
where status = 'error'
