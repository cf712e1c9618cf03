from connections where first_seq = $seq
