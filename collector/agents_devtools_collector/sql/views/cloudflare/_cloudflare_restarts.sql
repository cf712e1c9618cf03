-- One row per instance, with the times by which all that it had under way was over.
--
-- @per instance
-- @reads destroy worker:started
select _key, instance, list({'ts': ts, 'is_destroy': type = 'destroy'} order by ts, type) as restarts
from changed
group by _key, instance
