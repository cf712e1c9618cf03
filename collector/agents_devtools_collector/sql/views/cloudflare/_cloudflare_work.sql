-- One row per Cloudflare fiber, task or `chat:turn:*` pair, as its own events tell it.
--
-- A chat turn is a fiber on SDK 0.20 and a task on 0.33. Either "completes" even if the turn
-- stalled or failed, so `_cloudflare_turns` has the last word on those.
--
-- @per subject
-- @reads fiber:run:started fiber:run:completed fiber:run:failed fiber:run:interrupted
-- @reads task:accepted task:attempt:started task:attempt:interrupted task:waiting
-- @reads task:completed task:failed task:cancelled chat:turn:start chat:turn:finish
with fields as (
    select
        _key, seq, ts, type, instance, sender, subject,
        split_part(type, ':', 1) as family,
        moment(ts, seq) as moment,
        unnest(from_json(payload, '{
            "fiberName": "VARCHAR", "definition": "VARCHAR", "error": "VARCHAR",
            "reason": "VARCHAR", "status": "VARCHAR", "elapsedMs": "DOUBLE", "durationMs": "DOUBLE"
        }'))
    from changed
),

parts as (
    select
        *,
        case
            when type in ('fiber:run:completed', 'task:completed') then 'ok'
            when type in ('fiber:run:failed', 'task:failed') then 'error'
            when type = 'task:cancelled' then 'cancelled'
            when type = 'fiber:run:interrupted' then 'interrupted'
            when type = 'chat:turn:finish' then case
                when status = 'completed' then 'ok'
                when status in ('aborted', 'cancelled', 'skipped') then 'cancelled'
                when status = 'error' or error is not null then 'error'
                when status in ('interrupted', 'stalled') then 'interrupted'
                else 'ok'
            end
        end as outcome
    from fields
),

work as (
    select
        _key, instance, family,
        subject as span_id,
        min(coalesce(fiberName, definition)) as name,
        min(sender) as sender,
        min(ts) filter (outcome is null) as start_ts,
        max(ts) filter (outcome is not null) as end_ts,
        min(moment) as first_moment,
        max(moment) filter (outcome is not null) as end_moment,
        arg_max(outcome, moment) as outcome,
        arg_max(coalesce(error, reason), moment) filter (outcome is not null) as error,
        amount(arg_max(coalesce(elapsedMs, durationMs), moment)) as elapsed_ms,
        arg_max(type, moment) = 'task:attempt:interrupted' as is_cut_off,
        bool_or(ends_with(type, ':interrupted')) as was_evicted,
        min(seq) as first_seq,
        max(seq) as last_seq
    from parts
    group by _key, instance, family, subject
)

select
    _key, instance, family, span_id, name,
    family = 'chat' or coalesce(starts_with(name, '__cf_internal_chat_turn'), false) as is_turn,
    case
        when family = 'chat' then span_id
        when starts_with(name, '__cf_internal_chat_turn:') then name[25:]
    end as request_id,
    coalesce(outcome, if(is_cut_off, 'interrupted', 'running')) as status,
    case
        when outcome = 'interrupted' or is_cut_off then 'The instance was evicted or restarted'
        when outcome <> 'ok' then error
    end as error,
    coalesce(start_ts, at_millis(epoch_millis(end_ts) - elapsed_ms), end_ts) as started_at,
    end_ts as ended_at,
    -- The time reported for interrupted work includes the downtime.
    case
        when outcome <> 'interrupted'
            then coalesce(elapsed_ms, amount(millis_between(start_ts, end_ts)))
    end as duration_ms,
    was_evicted, first_moment, end_moment, sender, first_seq, last_seq
from work
