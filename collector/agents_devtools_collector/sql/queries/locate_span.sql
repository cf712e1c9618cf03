select instance, started_at as start, ended_at as end from spans where first_seq = $seq
