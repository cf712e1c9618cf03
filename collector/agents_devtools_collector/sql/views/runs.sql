-- One row per tree of spans, from every source.
--
-- Usage is counted once, on the deepest span that reports it. The status is that of the outermost
-- span, so an error that the agent handled is no failed run.
--
-- run_id: The source's own id, such as an OTLP trace id.
-- conversation_id: The conversation, if the source says.
-- instance: The agent instance.
-- name: The name of its outermost span.
-- status: `running`, `ok`, `error`, `cancelled`, `waiting` (for a person) or `interrupted`. Over
--   OTLP it is `running` until the outermost span arrives.
-- error: Why it failed or was interrupted.
-- cause_span_id: The deepest span that made it fail, or the last one that was open.
-- cause: That span's error.
-- started_at: When it began, in UTC.
-- ended_at: When it ended.
-- duration_ms: How long it took, if that is known.
-- input: The user's prompt, as text.
-- output: The final answer, as text.
-- input_tokens: Tokens sent, cached ones included.
-- output_tokens: Tokens received.
-- cached_tokens: Input tokens that were read from a cache.
-- cost_usd: The sum of the costs that are known, in US dollars.
-- unpriced: How many counted spans have no known cost.
-- unreported: How many model calls succeeded and reported no usage.
-- counted_spans: The ids of the spans that the totals count.
-- spans: How many spans it has.
-- errors: How many of them failed, handled or not.
-- missing_spans: How many spans are named as a parent and have not arrived.
-- first_seq: Its first event.
-- last_seq: Its latest event.
select
    run_id, conversation_id, instance, name,
    if(status = 'running' and lost_seq is not null, 'interrupted', status) as status,
    if(status = 'running' and lost_seq is not null, 'The process ended first', error) as error,
    cause_span_id, cause, started_at,
    if(status = 'running', lost_at, ended_at) as ended_at,
    duration_ms, input, output, input_tokens, output_tokens, cached_tokens, cost_usd,
    unpriced, unreported, counted_spans, spans, errors, missing_spans, first_seq, last_seq
from _reported_runs
left join _lost_senders using (sender)
