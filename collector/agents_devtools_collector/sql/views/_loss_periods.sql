-- The periods in which events were lost, with their sender if that is known.
--
-- @per instance
-- @reads devtools:dropped devtools:refused devtools:missing devtools:client:unsent
select
    _key,
    coalesce(payload ->> 'sender', changed.sender) as sender,
    type = 'devtools:missing' and (payload ->> 'sender') is null as is_of_any_sender,
    ts as since,
    at_millis(try_cast(payload ->> 'until' as double)) as "until"
from changed
qualify seq = max(seq) over (partition by _key, type, coalesce(subject, payload ->> 'id', seq::varchar))
    and "until" is not null and (payload ->> 'count') is distinct from '0'
