from spans where first_seq = $seq
