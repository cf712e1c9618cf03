-- One row per Cloudflare chat turn, with its true outcome.
--
-- The outcome is in what the instance emits while the turn is open. Most of those events carry no
-- id, but an instance takes one turn at a time, so they belong to the turn that started last.
--
-- @per instance
-- @long_lived
-- @reads message:error message:cancel stream:errored chat:stream:stalled chat:request:failed
-- @reads chat:recovery:detected chat:recovery:attempt chat:recovery:exhausted
-- @reads fiber:run:started fiber:run:completed fiber:run:failed fiber:run:interrupted
-- @reads task:accepted task:attempt:started task:attempt:interrupted task:waiting
-- @reads task:completed task:failed task:cancelled chat:turn:start chat:turn:finish
with candidates as (
    select * replace (hash(instance) as _key)
    from _cloudflare_work
    where is_turn and hash(instance) in (select _key from changed)
),

-- Some packages also put `chat:turn:*` around the fiber or task. That is still one turn.
announced as (from candidates where family = 'chat'),
durable as (from candidates where family <> 'chat'),

pairs as (
    select durable.instance, durable.span_id, announced.span_id as request_id
    from durable
    join announced using (instance, request_id)
    union all
    select durable.instance, arg_min(durable.span_id, durable.first_moment), announced.span_id
    from durable
    asof join announced
        on durable.instance = announced.instance and durable.first_moment >= announced.first_moment
    where durable.request_id is null
        and coalesce(durable.first_moment <= announced.end_moment, true)
    group by durable.instance, announced.span_id
),

turns as (
    select
        durable.* replace (coalesce(durable.request_id, pairs.request_id) as request_id),
        announced.status as announced_status,
        announced.error as announced_error
    from durable
    left join pairs using (instance, span_id)
    left join announced
        on announced.instance = pairs.instance and announced.span_id = pairs.request_id
    union all
    select announced.*, null, null
    from announced
    anti join pairs using (instance, request_id)
),

signs as (
    select
        instance,
        moment(ts, seq) as moment,
        payload ->> 'requestId' as request_id,
        payload ->> 'error' as error,
        case
            when type = 'message:cancel' then 'cancel'
            when type in ('message:error', 'stream:errored', 'chat:request:failed') then 'error'
            else 'stall'
        end as sign
    from changed
    where not is_of_a_run(type)
),

verdicts as (
    select
        turns.instance,
        turns.span_id,
        bool_or(sign = 'stall') as stalled,
        bool_or(sign = 'cancel') as cancelled,
        bool_or(sign = 'error') as failed,
        arg_min(signs.error, moment) as first_error
    from signs
    asof join turns on signs.instance = turns.instance and moment >= turns.first_moment
    where coalesce(moment <= turns.end_moment, true)
        and coalesce(signs.request_id = turns.request_id, true)
    group by all
),

judged as (
    select
        *,
        case
            when was_evicted or stalled then 'interrupted'
            when cancelled or announced_status = 'cancelled' then 'cancelled'
            when failed or announced_status = 'error' then 'error'
            else status
        end as true_status
    from turns
    left join verdicts using (instance, span_id)
)

select
    _key, instance, span_id, request_id,
    true_status as status,
    case
        when was_evicted then 'The instance was evicted or restarted'
        when stalled then 'The model''s stream stalled'
        when true_status = 'error' then coalesce(first_error, announced_error, error)
    end as error,
    started_at, ended_at,
    case when not was_evicted then duration_ms end as duration_ms,
    sender, first_seq, last_seq
from judged
