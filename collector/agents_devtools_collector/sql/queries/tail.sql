-- The next events after $after, or with $last the latest ones.
with chosen as (
    select seq, if($whole, packed_bytes, null) as packed_bytes
    from _filtered(null, $channels, $errors, $search, $after)
    where seq <= $until
        and ($instance is null or regexp_matches(instance_names(instance), regexp_escape($instance), 'i'))
        and ($types is null or list_bool_or([type glob pattern for pattern in $types::varchar[]]))
    order by if($last is null, seq, -seq)
    limit coalesce($last, 1000)
),

-- Whole lines may be huge. Those that do not fit come with the next request.
fitting as (
    select seq from chosen
    qualify coalesce(sum(packed_bytes) over (order by seq rows between unbounded preceding and 1 preceding), 0) < 4e6
),

shown as materialized (from _events where seq in (from fitting))

select
    seq, epoch_millis(ts) as ms, instance, type, level,
    if(packed_bytes is null, left(payload::varchar, 2000), _head(payload, 2000)) as preview,
    case when $whole then
        if(packed_bytes is null, _line(e), _whole(_bare_line(e))::varchar)
    end as line
from shown as e
order by seq
