-- A socket closed with a code other than 1000, 1001 or 1005, ended in an exception, or was left
-- open by a handler that ended. Codes from 3000 to 4999 are the application's own, and are not
-- reported. Nor is a refusal that the handler chose.
--
-- title: A socket closed abnormally
-- severity: warning
-- advice: Code 1006 means that the link dropped with no close frame: look at the network, at a
--   proxy's idle timeout and for a crash. Code 1011 is an error in the server, and 1009 a message
--   that was too large. A handler should close its socket before it returns.
--
-- @reads connect disconnect
-- @needs _sockets where abnormal
select
    instance,
    coalesce(close_code::varchar, split_part(reason, ':', 1)) as group_key,
    concat(
        case
            when was_refused then 'A socket could not open'
            when was_left_open then 'A socket got no proper close'
            else coalesce('A socket closed with code ' || close_code, 'A socket ended in an exception')
        end,
        case when opened_at <= closed_at and is_timed(opened_at)
            then ' after ' || format_duration(millis_between(opened_at, closed_at)) end,
        coalesce(': ' || clipped(nullif(reason, '')), '.')
    ) as summary,
    [last_seq] as evidence
from _sockets
where abnormal and coalesce(close_code not between 3000 and 4999, true)
