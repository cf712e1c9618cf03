-- One row per instance that was destroyed, with the latest time. That ends its schedules and work.
--
-- @per instance
-- @reads destroy
select _key, instance, max(ts) as destroyed_at from changed group by _key, instance
