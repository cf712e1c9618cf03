-- A run ended in an error. The summary gives the error, its root cause, the step and the line of
-- your code that it came from, and any retries that failed. Errors that the agent handled are not
-- reported. The advice [depends on the cause](#advice-for-a-failure).
--
-- title: A run failed
-- severity: error
-- advice: Start at the error in the summary, and at the input and stack of the span that it came
--   from. Errors that the run had handled before may have nothing to do with it.
--
-- @per run
-- @needs _troubled_runs where status = 'error'
with failed as materialized (
    select *, [
        failure_in(text) for text in [
            case when coalesce(is_bare_status(error), true) then retried_for end,
            cause, nullif(error, cause), case when (root_cause ->> 'relation') = 'cause' then root_cause ->> 'error' end
        ]
    ].list_filter(lambda kind: kind is not null)[1] as told
    from _troubled_runs
    left join _vain_retries using (run_id)
    where status = 'error'
),

classified as (
    select *, case
        -- A tool's 401 or 429 is not the provider's.
        when is_in_tool and cause is not null then 'tool'
        when step_kind = 'llm' and coalesce(told = 'program', true) then if(status_in(cause) = 404, 'model', 'request')
        when told is null and step_line is not null then 'program'
        else told
    end as failure
    from failed
)

select
    instance, run_id,
    -- Errors that differ only in ids and amounts are the same fault; status codes are not.
    concat_ws(':', coalesce(failure, 'other'), name, step, regexp_replace(
        left(coalesce(cause, error), 300), '[0-9a-f-]{8,}|\d{4,}|\d+\.\d+', '#', 'g'
    )) as group_key,
    followed_by(followed_by(concat(
        'The run ', quoted(coalesce(name, run_id)), ' failed', ' in ' || step,
        coalesce(': ' || clipped(coalesce(cause, error)), '.'),
        if((root_cause ->> 'relation') = 'context', ' (while handling ', ' (caused by ')
            || clipped(root_cause ->> 'error') || ')'
    ), retries), 'At ' || step_line) as summary,
    advice,
    list_concat([step_seq, last_seq], retry_seqs) as evidence,
    duration_ms as wasted_ms,
    coalesce(input_tokens + output_tokens, input_tokens, output_tokens) as wasted_tokens,
    cost_usd as wasted_usd
from classified
left join _advice using (failure)
