-- `is_packed` must be the first column: the row's references are then built.
select true as is_packed, * from _spans where first_seq = $seq
