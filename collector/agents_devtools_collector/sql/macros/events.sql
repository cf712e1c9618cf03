-- One byte is quicker to scan than a word.
create type _level as enum ('error', 'warn', 'info');

-- Neither a normal closure, nor a peer going away, nor a close frame without a code.
create macro is_abnormal_close(code) as coalesce(code not in (1000, 1001, 1005), false);

-- An event that is only abridged has `packed_bytes` too.
create macro _has_references(e) as e.packed_bytes is not null and contains(e.payload::varchar, '"$piece"');

-- An event's line in a recording, once it is no longer abridged.
create macro _line(e) as coalesce(e.original_line, concat(
    '{"v":1,"seq":', e.seq,
    ',"receivedAt":' || regexp_replace(epoch_millis(e.received_at)::varchar, '\.0$', ''),
    ',"channel":', to_json(e.channel),
    ',"event":{"type":', to_json(e.type),
    ',"agent":' || to_json(e.agent),
    ',"name":' || to_json(e.name),
    ',"payload":', e.payload,
    ',"timestamp":', regexp_replace(epoch_millis(e.ts)::varchar, '\.0$', ''), '}',
    ',"sender":' || to_json(e.sender),
    ',"counter":' || e.counter,
    ',"isolate":' || e.isolate,
    if(_has_references(e), ',"$pieces":[]', ''),
    '}'
));

-- The same without the mark that says it has references.
create macro _bare_line(e) as regexp_replace(_line(e), ',"[$]pieces":\[]}$', '}');
