-- One row per instance, with the time of its latest event.
--
-- @per instance
-- @long_lived
select _key, max(ts) as active_at from changed group by _key
