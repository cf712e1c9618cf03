-- An enum takes one byte, so it is quicker to scan than text.
create type _level as enum ('error', 'warn', 'info');

-- The normal codes are 1000 (closed), 1001 (the peer went away) and 1005 (no code was given).
create macro is_abnormal_close(code) as coalesce(code not in (1000, 1001, 1005), false);

-- `run` reports a failing exit status, and is no agent. An export's stand-in only tells a time.
create macro is_of_an_instance(event_type) as
    event_type <> 'devtools:command:ended' and event_type <> 'devtools:omitted';

-- `packed_bytes` alone does not tell, since an abridged event has it too.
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
