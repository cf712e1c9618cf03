-- One row per socket. Ids are reused and can overlap, so a close is given to the oldest open
-- socket of its id. A close with none open, as at the start of a recording, is a row of its own.
--
-- @per subject
-- @reads connect disconnect
with owned as (
    -- A socket outlives the isolate that reported it, so that sender is ignored.
    select * replace (if(isolate, null, sender) as sender) from changed
),

parts as (
    select
        _key, seq, ts, instance, sender, subject, payload,
        type = 'connect' as opens,
        moment(ts, seq) as moment,
        count(*) filter (opens) over same_id as opened,
        count(*) filter (not opens) over same_id as closed
    from owned
    window same_id as (partition by instance, sender, subject order by moment rows unbounded preceding)
),

balanced as (
    select
        *,
        greatest(0, max(closed - opened) over (
            partition by instance, sender, subject order by moment
            rows between unbounded preceding and 1 preceding
        )) as earlier_strays,
        case
            when opens then opened
            when closed - earlier_strays <= opened then closed - earlier_strays
            else -closed
        end as socket
    from parts
)

select
    _key, instance, sender,
    subject as connection_id,
    min(ts) filter (opens) as opened_at,
    min(ts) filter (not opens) as closed_at,
    min(try_cast(payload ->> 'code' as integer)) filter (not opens) as close_code,
    min(payload ->> 'reason') filter (not opens) as reason,
    bool_or((payload ->> 'refused') is not distinct from 'true') as was_refused,
    bool_or((payload ->> 'unclosed') is not distinct from 'true') as was_left_open,
    -- A socket that ends in an exception is abnormal, unless its close code says otherwise.
    case when bool_or((payload ->> 'unseen') = 'true') is not true then is_abnormal_close(close_code) or was_left_open
        or (close_code is null and bool_or((payload ->> 'failed') is not distinct from 'true')) end as abnormal,
    min(seq) as first_seq,
    max(seq) as last_seq
from balanced
group by _key, instance, sender, subject, socket
