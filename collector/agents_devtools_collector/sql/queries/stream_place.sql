select count(*) filter (seq < $until) as before, count(*) filter (seq = $until) > 0 as found
from _filtered($instance, $channels, $errors, $search, $after)
where seq <= $until
