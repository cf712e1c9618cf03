-- Runs that may continue one another have the same `thread`: those of a conversation, or without
-- one, those of a process that have the same name and prompt.
--
-- @per run
-- @kept
select _key, hash(coalesce(conversation_id, _task(sender, name, input), run_id)) as thread from _native_runs
