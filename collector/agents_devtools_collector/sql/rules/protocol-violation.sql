-- An AG-UI stream broke the order of events that the protocol requires.
--
-- title: A stream breaks the AG-UI protocol
-- severity: warning
-- advice: Strict clients reject such a stream. Fix the server or adapter that sends it: each start
--   needs its end, and a run ends once, with RUN_FINISHED or RUN_ERROR.
--
-- @reads protocol:violation
select
    instance, run_id,
    coalesce(clipped(payload ->> 'message'), 'An event came out of order.') as summary,
    [seq] as evidence
from _events
where type = 'protocol:violation'
