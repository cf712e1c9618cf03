-- A client dropped events, the collector refused some or discarded the oldest, or the data has a gap.
--
-- title: Events were lost
-- severity: warning
-- advice: The data has holes, so other answers may be incomplete. The `losses` view has the
--   causes. If a client dropped events, start the collector before the agent and let the agent end
--   by itself. If the log could not be written, free some disk space. If a file lacks lines or
--   blobs, open its original, and use `export` to take a part of it. Use --record for a long session.
--
-- @reads devtools:dropped devtools:refused devtools:discarded devtools:missing devtools:client:unsent
select
    concat(
        case place
            when 'client' then 'Clients dropped '
            when 'missing' then 'The data lacks '
            else 'The collector ' || place || ' '
        end,
        case
            when count(events) = 0 and place = 'missing' then 'parts of some events'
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
from losses
group by place
