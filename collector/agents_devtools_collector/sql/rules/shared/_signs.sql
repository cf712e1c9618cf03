-- What can change for a run without an event of its own: its process ends, its instance is evicted,
-- or a call elsewhere tells of another window. A run whose signs have changed is judged again.
--
-- @kept
select hash(run_id) as _key, state as sign from _broken_runs
union all
select hash(run_id), hash(first_seq, last_seq, len(steps), status, ended_at) from incidents
union all
select run_key, hash(first_seq, size) from _full_calls
