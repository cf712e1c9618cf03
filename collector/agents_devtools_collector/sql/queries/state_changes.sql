-- How an event's snapshot differs from its instance's one before.
with pair as (
    select seq, payload -> 'snapshot' as snapshot
    from _events
    where seq in (
        select seq
        from _events
        where type = 'state:update' and instance = $instance and seq <= $seq
            and contains(payload::varchar, '"snapshot":')
        order by seq desc
        limit 2
    )
),

fields as (
    select seq, coalesce(each.key, '') as key, each.value from pair, json_each(snapshot) as each
),

compared as (
    select
        key,
        any_value(value) filter (seq < $seq) as before,
        any_value(value) filter (seq = $seq) as after,
        bool_or(seq < $seq) as was_there,
        bool_or(seq = $seq) as is_there
    from fields
    group by key
)

select
    min(seq) as earlier,
    (
        select coalesce(list(compared order by key), [])
        from compared
        where before::varchar is distinct from after::varchar or was_there <> is_there
    ) as changes
from pair
having count(*) = 2
