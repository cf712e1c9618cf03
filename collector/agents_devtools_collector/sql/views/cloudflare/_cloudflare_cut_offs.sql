-- One row per span that a Cloudflare agent left open, such as a model call whose stream stalled.
-- Its turn, fiber or task was given up, or its instance is gone. If its end does come, that counts.
with given_up as (
    select instance, span_id as run_id, status, error, ended_at from _cloudflare_turns
    union all
    select instance, span_id, status, error, ended_at from _cloudflare_work where not is_turn
),

endings as (
    select
        instance, run_id, ended_at as ts, false as is_destroy,
        if(status = 'cancelled', status, 'interrupted') as status,
        if(status = 'error', 'Its run failed first', error) as error
    from given_up
    where status not in ('ok', 'running')
    union all
    select
        instance, null, restart.ts, restart.is_destroy, 'interrupted',
        if(restart.is_destroy, 'The agent was destroyed', 'The instance was evicted or restarted')
    from (select instance, unnest(restarts) as restart from _cloudflare_restarts)
)

select
    first_seq, spans.run_id, kind,
    arg_min({'status': endings.status, 'error': endings.error, 'ts': ts}, (ts, endings.status, endings.error)) as cut_off
from _native_spans as spans
join endings using (instance)
where spans.status = 'running'
    -- An agent's first call may begin at the very time at which it starts.
    and coalesce(endings.run_id = spans.run_id, started_at < ts or (is_destroy and started_at = ts))
group by all
