-- One row per tree of spans, from every source.
--
-- Usage is counted once: a span's figure adds to those beneath it, unless it is their total. The
-- status is that of the outermost span, so an error that the agent handled is no failed run.
--
-- @packed first_seq _native_runs
-- run_id: The source's own id, such as an OTLP trace id.
-- conversation_id: The conversation, if the source says.
-- instance: The agent instance.
-- name: The name of its outermost span.
-- status: `running`, `ok`, `error`, `cancelled`, `waiting` (for a person), `interrupted`,
--   `unanswered` if its last reply asked for a tool and no answer followed, or `unknown` if
--   its last events were lost or its file ends before the reply. Over OTLP it is `running` until the outermost span arrives.
-- error: Why it failed or was interrupted.
-- cause_span_id: The span that the fatal error came from (the outermost, if no step is known to be
--   at fault), or the last one that was open.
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
-- unreported: How many model calls ended without their usage, or lost an attempt that may have been
--   billed. The tokens and cost are then only lower bounds.
-- counted_spans: The ids of the spans that the totals count.
-- spans: How many spans it has.
-- errors: How many of them failed, handled or not.
-- missing_spans: How many spans are named as a parent and have not arrived.
-- incomplete: Whether some of its events may have been lost, or discarded to make room.
-- first_seq: Its first event.
-- last_seq: Its latest event.
-- inferred: Whether it was worked out from the messages of model calls that no span encloses.
-- command: The command line of its process; only the program, if content is not captured.
-- commit: The git commit that was checked out when its process started.
-- user: The end user, where a request or a span names one: `user` or `safety_identifier` for OpenAI,
--   `metadata.user_id` for Anthropic, `user.id` or its like over OTLP, or a span's attribute `user` or
--   `user_id`. If several do, the earliest counts.
select * replace (
    _whole_text(error) as error, _whole_text(cause) as cause,
    _whole_text(input) as input, _whole_text(output) as output
)
from _runs
