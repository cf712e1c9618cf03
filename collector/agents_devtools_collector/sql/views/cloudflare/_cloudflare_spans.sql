-- Cloudflare's fibers, tasks, steps and chat turns, as spans.
--
-- @into _reported_spans
with reported as (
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
)

select reported.* replace (
    if(status = 'running' and started_at <= destroyed_at, 'interrupted', status) as status,
    if(status = 'running' and started_at <= destroyed_at, 'The agent was destroyed', error) as error,
    if(status = 'running' and started_at <= destroyed_at, destroyed_at, ended_at) as ended_at
)
from reported
left join _destroyed using (instance)
