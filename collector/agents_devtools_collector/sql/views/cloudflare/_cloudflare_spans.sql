-- Cloudflare's fibers, tasks, steps and chat turns, as spans.
--
-- @into _reported_spans
select
    span_id, span_id as run_id, instance, family as kind, name, status, error,
    started_at, ended_at, duration_ms, sender, first_seq, last_seq
from _cloudflare_work
where not is_turn
union all by name
select
    * exclude (request_id), span_id as run_id, 'turn' as kind, 'chat turn' as name,
    case when request_id is not null then json_object('requestId', request_id) end as attributes
from _cloudflare_turns
union all by name
select *, run_id as parent_id, 'step' as kind from _cloudflare_steps
