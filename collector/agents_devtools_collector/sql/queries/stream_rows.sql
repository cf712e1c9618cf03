select
    seq, ts, instance, type, level,
    left(payload::varchar, 320) as preview,
    case when level <> 'info' then left(payload ->> 'error', 200) end as error
from _filtered($instance, $channels, $errors, $search, $after)
where seq <= $until
order by seq
limit $limit offset $skip
