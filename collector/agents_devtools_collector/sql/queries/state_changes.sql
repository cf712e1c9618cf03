-- How an event's snapshot differs from its instance's one before.
with states as materialized (
    select seq, payload, packed_bytes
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

pair as (select seq, if(packed_bytes is null, payload, _whole(payload)) -> 'snapshot' as snapshot from states),

-- `json_each` would copy the whole snapshot for each of its fields.
fields as (
    select
        seq,
        unnest(case json_type(snapshot)
            when 'OBJECT' then json_keys(snapshot)
            when 'ARRAY' then range(json_array_length(snapshot)::bigint)::varchar[]
            else ['']
        end) as key,
        unnest(case json_type(snapshot)
            when 'OBJECT' then snapshot -> '$.*' when 'ARRAY' then snapshot -> '$[*]' else [snapshot]
        end) as value
    from pair
    where snapshot is not null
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
