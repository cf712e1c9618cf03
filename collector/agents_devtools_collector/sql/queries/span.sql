select true as is_packed, * from _spans where first_seq = $seq
