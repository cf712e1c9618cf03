-- The next events after $after, or with $last the latest ones.
with matching as not materialized (
    select *
    from _filtered(null, $channels, $errors, $search, $after)
    where seq <= $until
        and ($instance is null or names_instance(instance, $instance))
        and ($types is null or list_bool_or([type glob pattern for pattern in $types::varchar[]]))
),

chosen as (
    select seq from matching order by if($last is null, seq, -seq) limit coalesce($last, 1000)
)

select
    seq, epoch_millis(ts) as ms, instance, type, level,
    left(payload::varchar, 2000) as preview,
    case when $whole then _line(e) end as line
from _events as e
where seq in (from chosen)
order by seq
