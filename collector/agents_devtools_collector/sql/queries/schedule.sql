from schedules where first_seq = $seq
