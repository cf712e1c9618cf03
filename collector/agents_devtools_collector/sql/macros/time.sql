-- Epoch milliseconds, as the page and the wire count time.
create macro epoch_millis(ts) as epoch_us(ts) / 1000;

create macro millis_between(earlier, later) as (epoch_us(later) - epoch_us(earlier)) / 1000;

-- NULL for a number that is no time, where a cast would fail the whole statement.
create macro at_millis(millis) as
    case when millis between 0 and 1e14 then make_timestamp((millis * 1000)::bigint) end;

-- One number that orders events by their own time, then by arrival.
create macro moment(ts, seq) as epoch_us(ts)::hugeint * 9007199254740992 + seq;

-- A file that gave no times has its events put on this day, in order.
create macro is_timed(ts) as ts >= timestamp '2000-01-02' or ts < timestamp '2000-01-01';

-- NULL if `ms` is past `last_ms`. One millisecond is allowed for rounding.
create macro no_later_than(ms, last_ms) as case when ms > last_ms + 1 then null else ms end;
