-- Synchronous work held an asyncio event loop for half a second or more. The severity is `warning`
-- if other runs had to wait or the loop is still blocked, and `info` otherwise.
--
-- title: The event loop was blocked
-- severity: warning
-- advice: Nothing else on that loop can run meanwhile. Await the library's async form of this call,
--   or move it to a thread with `asyncio.to_thread`.
--
-- @needs _types where type = 'loop:blocked'
with blocks as materialized (
    select
        seq, instance,
        unnest(from_json(payload, '{
            "id": "VARCHAR", "durationMs": "DOUBLE", "ongoing": "BOOLEAN", "source": "JSON",
            "stack": "JSON", "spanId": "VARCHAR", "waitingSpanIds": ["VARCHAR"]
        }'))
    from _events
    where type = 'loop:blocked' and seq <= getvariable('last_seq')
    qualify row_number() over (partition by payload ->> 'id' order by seq desc) = 1
),

concerned as (
    select
        seq,
        min(run_id) filter (span_id = spanId) as own_run_id,
        list(distinct run_id order by run_id) filter (span_id is distinct from spanId) as run_ids,
        list_filter(run_ids, lambda one: one is distinct from own_run_id) as waited
    from (select seq, spanId, unnest(list_append(waitingSpanIds, spanId)) as span_id from blocks)
    join _native_spans using (span_id)
    group by seq
)

select
    instance,
    coalesce(own_run_id, waited[1]) as run_id,
    coalesce(own_line(source), stack ->> '$[#-1]') as group_key,
    concat(
        'Synchronous work ', if(ongoing, 'has held the event loop for at least ', 'held the event loop for '),
        format_duration(durationMs),
        case when len(waited) > 0 then concat(
            ', while ', counted(len(waited), if(own_run_id is null, 'run', 'other run')), ' waited (',
            array_to_string(waited[:5], ', '), if(len(waited) > 5, ', …', ''), ')'
        ) end,
        coalesce('. It is at ' || group_key, '.')
    ) as summary,
    [seq] as evidence,
    if(bool_or(ongoing or len(waited) > 0) over (partition by instance, group_key), 'warning', 'info') as severity,
    amount(durationMs) as wasted_ms
from blocks
left join concerned using (seq)
