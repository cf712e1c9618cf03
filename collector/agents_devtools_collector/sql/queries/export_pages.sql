-- Ranges of seq that each hold a bounded part of an export, by count and by size.
select min(seq), max(seq)
from (
    select seq, sum(1 + (strlen(payload) + coalesce(_abridged_bytes(payload), 0)) // 4096) over (order by seq) // $size as page
    from _filtered($instance, $channels, $errors, $search, $after)
    where seq <= $until
)
group by page
order by page
