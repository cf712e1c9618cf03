-- One row per try of a step of a Cloudflare task.
--
-- A step that fails emits nothing itself; its task then waits to retry, or ends.
--
-- @per subject
-- @reads task:step:started task:step:completed task:waiting task:attempt:interrupted
-- @reads task:failed task:cancelled
with parts as (
    select
        _key, seq, ts, type, instance, sender, subject,
        moment(ts, seq) as moment,
        unnest(from_json(payload, '{
            "definition": "VARCHAR", "step": "VARCHAR", "reason": "VARCHAR", "error": "VARCHAR"
        }'))
    from changed
),

visible as (
    select * from parts where not coalesce(starts_with(definition, '__cf_'), false)
),

starts as (
    select *, row_number() over (partition by instance, subject, step order by moment) as try
    from visible
    where type = 'task:step:started'
),

ends as (
    select
        starts._key, starts.instance, starts.subject, starts.step, starts.try, starts.sender,
        starts.ts, starts.seq,
        arg_min(later, later.moment) as ending
    from starts
    left join visible as later
        on later.instance = starts.instance and later.subject = starts.subject
        and (later.moment > starts.moment or (later.ts = starts.ts and later.type = 'task:step:completed'))
        and case later.type
            when 'task:step:started' then false
            when 'task:step:completed' then later.step = starts.step
            when 'task:waiting' then later.reason = 'retry'
            else true
        end
    group by all
)

select
    _key, instance,
    concat_ws(':', subject, step, try) as span_id,
    subject as run_id,
    step as name,
    case ending.type
        when 'task:step:completed' then 'ok'
        when 'task:waiting' then 'error'
        when 'task:failed' then 'error'
        when 'task:cancelled' then 'cancelled'
        when 'task:attempt:interrupted' then 'interrupted'
        else 'running'
    end as status,
    case ending.type
        when 'task:waiting' then 'The step failed and is retried'
        when 'task:attempt:interrupted' then 'The instance was evicted or restarted'
        else ending.error
    end as error,
    ts as started_at,
    ending.ts as ended_at,
    case when status <> 'interrupted' then millis_between(ts, ending.ts) end as duration_ms,
    sender,
    seq as first_seq,
    greatest(seq, ending.seq) as last_seq
from ends
