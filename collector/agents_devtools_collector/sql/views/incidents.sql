-- One row per recovery chain: a Cloudflare chat recovery, or any retried work of your own.
--
-- incident_id: The source's own id.
-- instance: The agent instance.
-- status: `active`, `completed`, `exhausted`, `failed` or `skipped`; or `interrupted` if its
--   process went away first.
-- attempts: How many attempts were seen. The SDK's own `attempt` field stays 1.
-- max_attempts: How many were allowed.
-- reason: Why it ended as it did, or else the latest reason given.
-- kind: The SDK's way of recovering: `retry` or `continue`.
-- run_id: The run in which it began, if the source says.
-- partial_text: What the model had written when recovery gave up.
-- started_at: The time of its first step.
-- ended_at: The time of its outcome, or when its interruption was noticed.
-- duration_ms: The time from its first step to its outcome.
-- steps: Each step in order, with its `seq`, `ts`, `step` and `reason`.
-- sender: The process that reported it.
-- first_seq: Its first event.
-- last_seq: Its latest event.
select _incidents.* exclude (_key) replace (
    if(status = 'active' and gone_seq is not null, 'interrupted', status) as status,
    if(status = 'active', gone_at, ended_at) as ended_at
)
from _incidents
left join _gone_senders using (sender)
