-- One row per agent instance.
--
-- instance: `agent/name`, as sent.
-- agent: The agent's class.
-- name: The agent's name.
-- events: How many events it sent.
-- errors: How many of them have the level `error`.
-- first_at: The time of its first event.
-- last_at: The time of its latest event.
select
    instance,
    any_value(agent) as agent,
    any_value(name) as name,
    count(*) as events,
    count(*) filter (level = 'error') as errors,
    min(ts) as first_at,
    max(ts) as last_at
from _events
where is_of_an_instance(type)
group by instance
