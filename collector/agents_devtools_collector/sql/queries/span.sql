-- `is_packed` must be the first column, so that `read_json` knows to expand the row's references.
select true as is_packed, *, lacks_content(kind, input, request, attributes) as lacks_content
from _spans
where first_seq = $seq
