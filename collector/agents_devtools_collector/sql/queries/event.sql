select seq, ts, received_at, instance, channel, type, level, subject, _line(e)::json as envelope
from _events as e
where seq = $seq
