-- The time up to which events were discarded to make room, if any were.
--
-- @per instance
-- @reads devtools:discarded
select _key, max(at_millis(try_cast(payload ->> 'until' as double))) as discarded_until
from changed
group by _key
