-- One row per instance, with the time of its latest event.
--
-- @per instance
-- @lasting
select _key, max(ts) as active_at from changed group by _key
