-- The evictions that an export tells of, in the place of the work that they cut off.
--
-- @into _evictions
-- @per instance
-- @reads devtools:omitted
select _key, instance, at_millis(unnest(try_cast(payload -> 'evictedWork' as double[]))) as started_at, ts as noticed_at
from changed
