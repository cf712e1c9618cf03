select _line(e) from _filtered($instance, $channels, $errors, $search, $after) as e
where seq <= $until and ($seqs is null or seq in (select unnest($seqs::bigint[])))
order by seq
