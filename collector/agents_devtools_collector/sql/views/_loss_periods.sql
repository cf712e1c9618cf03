-- The periods in which events were lost or discarded, as one list for each instance that reports any.
--
-- @per instance
-- @reads devtools:dropped devtools:refused devtools:missing devtools:client:unsent devtools:discarded
with standing as (
    select
        _key,
        {
            'sender': coalesce(payload ->> 'sender', sender),
            'is_of_any_sender': type = 'devtools:missing' and (payload ->> 'sender') is null,
            'is_discard': type = 'devtools:discarded',
            'since': ts,
            'until': at_millis(try_cast(payload ->> 'until' as double))
        } as period
    from changed
    qualify seq = max(seq) over (partition by _key, type, coalesce(subject, payload ->> 'id', seq::varchar))
        and (payload ->> 'count') is distinct from '0'
)

select _key, list(period) as periods
from standing
where period['until'] is not null
group by _key
