-- One row per report of events that were lost.
--
-- Events that were refused or left behind, and have arrived since, are not listed.
--
-- seq: The event that reports it.
-- ts: When the loss began, or else when it was reported.
-- place: `client` if the sender dropped them or ended before they were sent, `refused` if the
--   collector could not accept or write them, `missing` if the data has a gap that nobody reported,
--   `discarded` if the collector let the oldest go to make room. Only the latest discard is listed,
--   with the total.
-- events: How many were lost; NULL if that is not known, or if events lost only part of a value.
-- reasons: The causes, with a count for each, as JSON.
-- sender: The process whose events they were, if that is known.
with reports as materialized (
    select seq, ts, type, payload, sender
    from _events
    where is_among(type, [
        'devtools:dropped', 'devtools:refused', 'devtools:discarded', 'devtools:missing',
        'devtools:client:unsent'
    ])
)

select
    seq,
    ts,
    case type
        when 'devtools:dropped' then 'client'
        when 'devtools:client:unsent' then if((payload ->> 'state') = 'refused', 'refused', 'client')
        else type[10:]
    end as place,
    amount(try_cast(payload ->> 'count' as bigint)) as events,
    payload -> 'reasons' as reasons,
    coalesce(payload ->> 'sender', reports.sender) as sender
from reports
qualify seq = max(seq) over (partition by type, case type
    when 'devtools:discarded' then ''
    when 'devtools:client:unsent' then payload ->> 'sender'
    else coalesce(payload ->> 'id', seq::varchar)
end) and events is distinct from 0
