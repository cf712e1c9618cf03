select _line(e) from _filtered($instance, $channels, $errors, $search, $after) as e where seq <= $until order by seq
