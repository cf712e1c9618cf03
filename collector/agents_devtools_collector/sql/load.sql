-- Turn `envelopes` into rows of `_events`, with a column for each field that views filter or group by.
with parsed as (
    select
        *,
        from_json(payload, '{
            "spanId": "VARCHAR", "incidentId": "VARCHAR", "connectionId": "VARCHAR",
            "fiberId": "VARCHAR", "runId": "VARCHAR", "requestId": "VARCHAR", "id": "VARCHAR",
            "sender": "VARCHAR", "status": "VARCHAR", "state": "VARCHAR", "level": "VARCHAR",
            "code": "INTEGER", "inputTokens": "DOUBLE", "outputTokens": "DOUBLE",
            "cachedTokens": "DOUBLE", "costUsd": "DOUBLE"
        }') as p
    from envelopes
),

described as (
    select
        *,
        case
            when agent <> '' and name <> '' then concat(agent, '/', name)
            when coalesce(agent, '') = '' and coalesce(name, '') = '' then '(system)'
            else coalesce(nullif(agent, ''), '?') || '/' || coalesce(nullif(name, ''), '?')
        end as instance,
        case
            when starts_with(type, 'span:') then p.spanId
            when starts_with(type, 'fiber:') then p.fiberId
            when starts_with(type, 'task:') then p.runId
            when starts_with(type, 'schedule:') or starts_with(type, 'queue:') then p.id
            when starts_with(type, 'chat:recovery:') or starts_with(type, 'recovery:')
                then p.incidentId
            when starts_with(type, 'chat:turn:') then p.requestId
            when type in ('connect', 'disconnect') then p.connectionId
            when starts_with(type, 'devtools:client:') then p.sender
        end as subject,
        coalesce(p.runId, if(starts_with(type, 'span:'), p.spanId, null)) as run_id,
        case
            when p.level is null and type in ('span:start', 'span:delta') then 'info'
            when type in ('span:end', 'span:update', 'chat:turn:finish') then
                case p.status when 'error' then 'error' when 'interrupted' then 'warn' else 'info' end
            when type in ('mcp:client:connect', 'mcp:client:discover') and p.state = 'failed'
                then 'error'
            when type = 'disconnect' and is_abnormal_close(p.code) then 'warn'
            when ends_with(type, ':error') or ends_with(type, ':failed') or type in (
                'error', 'stream:errored', 'chat:recovery:exhausted', 'recovery:exhausted',
                'action:ledger:serialize_failed', 'agent_tool:detached:delivery_failed',
                'alarm:memory_limit_reset', 'pi:wake_error', 'opencode:wake_error',
                'container:drive_error', 'container:attach_error'
            ) or p.level in ('error', 'critical', 'fatal') then 'error'
            when type in (
                'schedule:retry', 'queue:retry', 'task:step:retry', 'schedule:duplicate_warning',
                'job:backlog_warning', 'job:slow_dispatch', 'fiber:run:interrupted',
                'task:attempt:interrupted', 'fiber:recovery:detected', 'chat:recovery:detected',
                'recovery:detected', 'chat:stream:stalled', 'chat:onstart:degraded',
                'action:ledger:conflict', 'agent_tool:recovery:deadline',
                'agent_tool:detached:live_count_warning', 'session:migration:incomplete',
                'devtools:dropped', 'devtools:refused', 'devtools:client:lost',
                'devtools:client:unheard', 'devtools:discarded', 'schedule:interrupt'
            ) or p.level in ('warn', 'warning') then 'warn'
            else 'info'
        end as level
    from parsed
)

select
    seq,
    at_millis("timestamp") as ts,
    at_millis(receivedAt) as received_at,
    channel,
    type,
    agent,
    name,
    instance,
    level::_level as level,
    coalesce(payload, '{}') as payload,
    starts_with(type, 'span:') as is_of_span,
    coalesce(p.inputTokens, p.outputTokens, p.cachedTokens, p.costUsd) is not null as has_usage,
    subject,
    run_id,
    sender,
    counter,
    -- Before the field existed, the JavaScript client said the same by its sender's prefix.
    coalesce(isolate, case when starts_with(sender, 'js-') then true end) as isolate,
    -- Hashes are quick to scan. Two keys that collide are merely refreshed together.
    case when subject is not null then hash(subject) when type = 'devtools:imported' then hash(payload) end as subject_key,
    case when run_id is not null then hash(run_id) end as run_key,
    hash(instance) as instance_key,
    -- The size of what its references and markers stand for; NULL if it has none.
    case when "$pieces" is not null or _is_abridged(payload) then coalesce(list_sum(regexp_extract_all(
        payload, '(?:"\$piece":"[\w-]{16}","bytes":|\x{FDD0}~cut~=?[\w-]{16}:)(\d{1,12})', 1
    )::bigint[])::bigint, 0) end as packed_bytes,
    original_line
from described
