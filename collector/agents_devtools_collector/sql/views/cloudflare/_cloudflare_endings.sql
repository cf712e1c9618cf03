-- One row per ending that can leave a span open. With a `run_id`, that turn, fiber or task was given
-- up. Without one, the instance was destroyed or has started again, so all that began by then is over.
--
-- @per instance
-- @long_lived
-- @reads destroy worker:started
-- @reads message:error message:cancel stream:errored chat:stream:stalled chat:request:failed
-- @reads chat:recovery:detected chat:recovery:attempt chat:recovery:exhausted
-- @reads fiber:run:started fiber:run:completed fiber:run:failed fiber:run:interrupted
-- @reads task:accepted task:attempt:started task:attempt:interrupted task:waiting
-- @reads task:completed task:failed task:cancelled chat:turn:start chat:turn:finish
with work as (
    select instance, span_id, status, error, ended_at from _cloudflare_turns
    union all
    select instance, span_id, status, error, ended_at from _cloudflare_work where not is_turn
)

select
    hash(instance) as _key, instance, span_id as run_id, null::timestamp as begun_by,
    {
        'ts': ended_at,
        'status': if(status = 'cancelled', status, 'interrupted'),
        'error': if(status = 'error', 'Its run failed first', error)
    } as ending
from work
where status not in ('ok', 'running') and hash(instance) in (select _key from changed)
union all
select
    _key, instance, null,
    -- An agent's first call may begin at the very time at which it starts.
    if(type = 'destroy', ts, ts - interval 1 microsecond),
    {
        'ts': ts,
        'status': 'interrupted',
        'error': if(type = 'destroy', 'The agent was destroyed', 'The instance was evicted or restarted')
    }
from changed
where type in ('destroy', 'worker:started')
