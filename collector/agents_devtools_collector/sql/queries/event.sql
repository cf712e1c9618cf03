-- `is_packed` must be the first column, so that `read_json` knows to expand the row's references.
select
    packed_bytes is not null as is_packed, seq, ts, instance, channel, type, level,
    subject, _bare_line(e)::json as envelope
from _events as e
where seq = $seq
