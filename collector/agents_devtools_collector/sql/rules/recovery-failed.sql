-- A recovery failed, or used up its attempts. It is no finding if a model call's retries ran out and
-- the run's next call to succeed had the same prompt, as after a fallback to another model.
--
-- title: A recovery failed
-- severity: error
-- advice: The work was given up, so its user got no complete answer. Fix what made the attempts
--   fail; allowing more of them helps only if the cause passes by itself.
with failed as materialized (from incidents where status in ('failed', 'exhausted')),

calls as materialized (
    select run_id, span_id, status, started_at, ended_at, input
    from _native_spans
    where kind = 'llm' and run_id in (select run_id from failed)
),

mended as (
    select own.run_id, 'retry-' || own.span_id as incident_id
    from (from calls where 'retry-' || span_id in (select incident_id from failed)) as own
    asof join (from calls where status = 'ok') as later on own.run_id = later.run_id and own.ended_at <= later.started_at
    where _last_text(own.input, 'user') = _last_text(later.input, 'user')
)

select
    instance, run_id,
    concat_ws(':', status, reason) as group_key,
    concat(
        if(status = 'exhausted', 'Recovery gave up', 'Recovery failed'),
        case when attempts > 0 then ' after ' || counted(attempts, 'attempt') end,
        coalesce(': ' || clipped(reason), '.')
    ) as summary,
    list_transform(steps, lambda step: step.seq) as evidence,
    case when len(steps) > 1 and is_timed(started_at) then amount(duration_ms) end as wasted_ms
from failed
anti join mended using (run_id, incident_id)
