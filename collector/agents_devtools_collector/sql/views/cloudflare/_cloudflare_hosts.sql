-- The runs that take in the spans which name them, as a chat turn does its model calls.
--
-- @into _host_runs
select instance, span_id as run_id from _cloudflare_work
