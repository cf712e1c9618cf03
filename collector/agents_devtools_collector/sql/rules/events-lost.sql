-- A client dropped events, or the collector refused some or discarded the oldest.
--
-- title: Events were lost
-- severity: warning
-- advice: The data has holes, so other answers may be incomplete. The `losses` view has the
--   causes. Start the collector before the agent, keep single events small, and use --record for a
--   long session.
with reports as materialized (
    -- Apart, or the filter below would be tried on the payload of every event.
    select * from losses
)

select
    concat(
        if(place = 'client', 'Clients dropped ', 'The collector ' || place || ' '),
        case
            when count(events) = 0 then 'an unknown number of events'
            when count(events) < count(*) then 'at least ' || counted(sum(events), 'event')
            else counted(sum(events), 'event')
        end,
        ' (' || clipped(nullif(rtrim(array_to_string(
            list_sort(list_distinct(flatten(list(json_keys(reasons))))), ', '
        ), '.'), '')) || ')',
        '.'
    ) as summary,
    max(seq, 20) as evidence
from reports
where events is distinct from 0
group by place
