-- One row per piece of work: a model call, a tool call, a task, a step and so on.
--
-- @packed first_seq _native_spans
-- span_id: The source's own id.
-- parent_id: The span that it is part of.
-- run_id: The tree of spans that it belongs to.
-- conversation_id: The conversation, if the source says.
-- instance: The agent instance.
-- kind: `agent`, `turn`, `llm`, `tool`, `handoff`, `retrieval`, `plan`, `memory`, `reflection`,
--   `evaluation`, `fiber`, `task`, `step`, or `try` for a request that was sent from a breakpoint.
-- name: What it does.
-- status: `running`, `ok`, `error`, `cancelled`, `waiting` (for a person), `interrupted`,
--   `unanswered` if a tool was asked for and no answer followed, or `unknown` for a tool whose result a summary replaced.
-- error: Why it failed or was interrupted.
-- started_at: When it began, in UTC. For a file without times, a moment on 2000-01-01 that
--   keeps the order.
-- ended_at: When it ended, or when its interruption was noticed.
-- duration_ms: How long it took; NULL while it runs, or if a crash hides that.
-- first_token_ms: How long its first delta took.
-- input: What it was given, as JSON.
-- output: What it gave, or has streamed so far, as JSON.
-- reasoning: The reasoning that it streamed.
-- attributes: Its other fields, as JSON.
-- stack: Where it failed, as JSON.
-- causes: The exceptions behind its own, as JSON: each with its `error`, its `stack`, and a
--   `relation` of `cause`, `context` (it was being handled) or `member` (of a group).
-- model: The model that it called.
-- input_tokens: Tokens sent, cached ones included. A parent may repeat its children's, so add
--   up `runs`, not these.
-- output_tokens: Tokens received.
-- cached_tokens: Input tokens that were read from a cache.
-- cost_usd: Its cost in US dollars, as reported or by list price; NULL if any part of it is
--   unknown.
-- sender: The process that reported it.
-- first_seq: Its first event.
-- last_seq: Its latest event.
-- request: A model call's request body as it was sent, as JSON; NULL unless it was seen on the wire.
-- min_cost_usd: Where `cost_usd` is NULL, the price of the parts that are known.
-- inferred: Whether it was worked out from the messages of model calls, and not observed. A
--   tool's time is then the gap between two calls.
-- location: `path:line` in the user's own code: the line that made the call, or a tool's definition.
-- waiting_at: The stack of a span that is, or was last seen, open: a JSON list of
--   `path:line in function`, innermost last.
-- waiting_for: `person`, `debugger` or `breakpoint`; `loop` if other work blocks its event loop; `unknown` if
--   its stack cannot be had. Otherwise NULL.
-- source_lines: The user's own frames in `waiting_at`, or else in `stack`, as JSON pairs of the
--   frame and the text of its line.
-- replayed: Whether its reply or result [came from a recording](replay.md). A model call or an
--   embedding then costs 0, and a tool did not run.
-- estimated_input_tokens: For a model call whose reply came with no usage, an estimate from the size
--   of its request. Otherwise NULL.
-- estimated_output_tokens: The same, from the size of its reply. Hidden reasoning is not in it.
-- estimated_cost_usd: The price of those two estimates, with nothing taken as cached.
select * replace (
    _whole(input) as input, _whole(output) as output, _whole(attributes) as attributes,
    _whole(request) as request, _whole(waiting_at) as waiting_at, _whole(stack) as stack,
    _whole(causes) as causes, _whole_text(error) as error, _whole_text(reasoning) as reasoning
)
from _spans
