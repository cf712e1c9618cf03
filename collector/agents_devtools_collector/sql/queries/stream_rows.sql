with page as materialized (
    select
        seq, ts, instance, type, level, packed_bytes is not null as is_packed,
        if(is_packed, payload::varchar, left(payload::varchar, 320)) as start,
        case when level <> 'info' then left(payload ->> 'error', 200) end as error
    from _filtered($instance, $channels, $errors, $search, $after)
    where seq <= $until
    order by seq
    limit $limit offset $skip
)

select seq, ts, instance, type, level, if(is_packed, _head(start, 320), start) as preview, error
from page
order by seq
