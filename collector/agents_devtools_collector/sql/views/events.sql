-- One row per event.
--
-- @packed seq _events
-- seq: Its place in the log: unique and rising, also across restarts and files.
-- ts: When it happened, by the sender's clock, in UTC.
-- received_at: When the collector received it, in UTC.
-- channel: Its group of types, such as `agents:schedule`.
-- type: What happened, such as `schedule:error`.
-- agent: The agent's class.
-- name: The agent's name, as sent.
-- instance: `agent/name`, with `?` for a missing half, or `(system)`.
-- level: `error`, `warn` or `info`. Your own types are errors if they end in `:error` or
--   `:failed`; a `level` in the payload counts too.
-- payload: Its data, as JSON. Read a field with `payload ->> 'id'`.
-- subject: The id of the span, fiber, task, incident, schedule or connection that it is about.
-- run_id: The run that it names.
-- sender: The process that sent it, if its client says.
select
    seq, ts, received_at, channel, type, agent, name, instance, level::varchar as level,
    if(packed_bytes is null, payload, _whole(payload)) as payload,
    subject, run_id, sender
from _events
