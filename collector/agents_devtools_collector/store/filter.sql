-- The events that pass the filters of the stream, of `tail` and of an export. NULL means any.
create macro _filtered(wanted_instance, wanted_channels, errors_only, search, after_seq) as table
select *
from _events
where seq > coalesce(after_seq::bigint, 0)
    and (wanted_instance is null or instance = wanted_instance::varchar)
    and (wanted_channels is null or list_contains(wanted_channels::varchar[], channel))
    and (errors_only is not true or level = 'error')
    and (
        search is null
        or mentions(payload::varchar, (to_json(search::varchar)::varchar)[2:-2])
        or mentions(type, search::varchar)
        or names_instance(instance, search::varchar)
    );

-- An event's line in a recording.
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
    '}'
));
