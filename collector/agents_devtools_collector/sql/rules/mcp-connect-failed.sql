-- A connection to an MCP server failed. It is only a warning if that instance connected to the
-- same server later.
--
-- title: An MCP server could not be reached
-- severity: error
-- advice: The agent runs without that server's tools. Check its URL, transport and credentials,
--   and that it is running.
--
-- @reads mcp:client:connect
-- @needs _events where type = 'mcp:client:connect' and level = 'error'
with tries as (
    select
        instance, seq, level,
        moment(ts, seq) as moment,
        payload ->> 'url' as url,
        payload ->> 'error' as error,
        max(moment) filter ((payload ->> 'state') in ('connected', 'discovering', 'ready'))
            over (partition by instance, url) as connected
    from _events
    where type = 'mcp:client:connect'
)

select
    instance,
    coalesce(url, '') as group_key,
    case when connected > moment then 'warning' end as severity,
    concat(
        'Connecting to ', coalesce(clipped(url), 'an MCP server'), ' failed',
        case when connected > moment then ', and worked later' end,
        coalesce(': ' || clipped(error), '.')
    ) as summary,
    [seq] as evidence
from tries
where level = 'error'
