-- A model call stopped at its length limit, or the provider paused its reply, and no later call
-- finished it. A request for one token or none, such as a cache warm-up, is not reported.
--
-- title: A model's output was cut short
-- severity: warning
-- advice: Raise the limit on output tokens, or ask for less. Do not parse or show such output as
--   if it were complete.
--
-- @per run
-- @needs _stopped_calls
with stopped as materialized (
    select
        instance, run_id, model, name, output_tokens, first_seq, last_seq,
        attributes ->> 'finish_reason' as reason,
        lower(reason) in ('pause_turn', 'server_timeout', 'continuation') as is_paused,
        is_cut_short(attributes, request) as is_at_limit
    from _native_spans
    semi join _stopped_calls using (first_seq)
)

select
    instance, run_id,
    concat(if(is_paused, 'paused:', ''), coalesce(model, name)) as group_key,
    concat(
        'The model ', quoted(model) || ' ',
        case
            when is_paused then 'paused its reply (' || reason || ')'
            when reason in ('max_messages', 'reasoning_deadline_exceeded') then 'stopped at a limit (' || reason || ')'
            else 'stopped at its length limit'
        end,
        case when output_tokens is not null then ', after ' || counted(output_tokens, 'token') end,
        if(is_paused, ', and no call continued it.', '.')
    ) as summary,
    case when is_paused then
        'The reply is not complete. Continue it as the provider asks: send it back in the next request, or send its continuation token.'
    end as advice,
    [last_seq] as evidence
from stopped
where (is_at_limit and first_seq not in (select previous_seq from _calls where relation = 'resumes')) or (is_paused and (run_id, first_seq) in (
    select (run_id, arg_max(first_seq, moment(started_at, first_seq)))
    from _native_spans
    where kind = 'llm' and run_id in (
        select run_id from _native_runs where status = 'ok' and run_id in (select run_id from stopped where is_paused)
    )
    group by run_id
))
