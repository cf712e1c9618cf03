-- One row per time that an agent was destroyed.
--
-- @per instance
-- @reads destroy
select _key, instance, ts from changed
