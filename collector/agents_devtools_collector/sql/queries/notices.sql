-- For banners: hooks that switched themselves off, senders that are refused for a setting, and
-- what imported files and filtered exports lack.
(
    select distinct
        payload ->> 'integration' as integration,
        payload ->> 'version' as version,
        left(payload ->> 'reason', 300) as reason
    from _events
    where type = 'devtools:integration' and seq > coalesce($after, 0)
    order by all
    limit 5
)
union all by name
(
    select left(json_keys(payload, '$.reasons')[1], 300) as reason, count(*) as refusals
    from _events
    where type = 'devtools:refused' and (payload ->> 'misconfigured') = 'true' and seq > coalesce($after, 0)
    group by all
    order by all
    limit 5
)
union all by name
(
    select sum(try_cast(payload ->> 'count' as bigint))::bigint as filtered_out
    from _events
    where type = 'devtools:missing' and (payload ->> 'state') = 'filtered'
    having filtered_out > 0
)
union all by name
from _imports
