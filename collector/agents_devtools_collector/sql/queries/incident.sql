from incidents where first_seq = $seq
