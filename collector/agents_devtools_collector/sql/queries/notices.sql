-- Framework hooks that switched themselves off.
select distinct
    payload ->> 'integration' as integration,
    payload ->> 'version' as version,
    left(payload ->> 'reason', 300) as reason
from _events
where type = 'devtools:integration' and seq > coalesce($after, 0)
order by all
limit 5
