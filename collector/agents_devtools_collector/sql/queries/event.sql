select
    packed_bytes is not null as is_packed, seq, ts, received_at, instance, channel, type, level,
    subject, regexp_replace(_line(e), ',"[$]pieces":\[]}$', '}')::json as envelope
from _events as e
where seq = $seq
