-- One row per report of events that were lost.
--
-- seq: The event that reports it.
-- ts: When it was reported.
-- place: `client` if the sender dropped them, `refused` if the collector could not accept them,
--   `discarded` if it let the oldest go to make room. Only the latest discard is listed, with the total.
-- events: How many were lost; NULL when a whole body was refused unread.
-- reasons: The causes, with a count for each, as JSON.
select
    seq,
    ts,
    if(type = 'devtools:dropped', 'client', type[10:]) as place,
    amount(try_cast(payload ->> 'count' as bigint)) as events,
    payload -> 'reasons' as reasons
from _events
where is_among(type, ['devtools:dropped', 'devtools:refused', 'devtools:discarded'])
qualify type <> 'devtools:discarded' or seq = max(seq) over (partition by type)
