-- One row per socket.
--
-- A crash reports no close. A socket is `lost` if its process went away, or if work that its
-- instance began after it opened was cut off by an eviction or restart. It is `unknown` if its agent
-- was destroyed, since no event tells whether the socket outlived that.
--
-- connection_id: The source's own id, which may be reused.
-- instance: The agent instance.
-- status: `open`, `closed`, `lost` or `unknown`; or `refused` if it was never accepted.
-- close_code: The WebSocket close code.
-- abnormal: Whether that code is other than 1000, 1001 and 1005, or with no code it ended in an
--   exception or its handler ended without closing it. NULL if how it closed is unknown, as when
--   only a failed send showed it.
-- reason: The reason given with it.
-- opened_at: When it opened; NULL if it was refused, or that was before the recording.
-- closed_at: When it closed.
-- lost_at: When its loss was noticed.
-- duration_ms: How long it was open; NULL unless both ends were seen.
-- sender: The process that reported it.
-- first_seq: Its first event.
-- last_seq: Its latest event.
with evicted as (
    select sockets.first_seq, noticed_at
    from (select * from _sockets where closed_at is null) as sockets
    asof join _evictions as evictions
        on sockets.instance = evictions.instance and sockets.opened_at <= evictions.started_at
)

select
    connection_id, instance,
    case
        when was_refused then 'refused'
        when closed_at is not null then 'closed'
        when coalesce(gone_at, noticed_at) is not null then 'lost'
        when opened_at <= destroyed_at then 'unknown'
        else 'open'
    end as status,
    close_code,
    abnormal,
    reason, opened_at, closed_at,
    case when closed_at is null then coalesce(gone_at, noticed_at) end as lost_at,
    millis_between(opened_at, closed_at) as duration_ms,
    sender, first_seq, last_seq
from _sockets
left join _gone_senders using (sender)
left join _destroyed using (instance)
left join evicted using (first_seq)
