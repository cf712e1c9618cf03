-- The calls of each tool. If two instrumentations report the same call, only the outer span counts.
--
-- @per run
select run_id, instance, name, status, error, started_at, duration_ms, first_seq, last_seq, replayed
from _native_spans as calls
anti join (select run_id, span_id, name from _native_spans where kind = 'tool') as outer_call
    on outer_call.run_id = calls.run_id and outer_call.span_id = calls.parent_id
    and outer_call.name = calls.name
where kind = 'tool'
