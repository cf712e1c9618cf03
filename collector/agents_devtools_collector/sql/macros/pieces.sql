-- The index holds a reference in the place of a large value. These build as little as they can.
create macro _is_packed(given) as contains(given::varchar, '{"$piece":');

create macro _whole(given) as
    if(getvariable('leaves_references') is null and _is_packed(given),
        memory._pieces(_store(), 'whole', given, ''), given);

-- The start of its JSON text.
create macro _head(given, characters) as
    if(_is_packed(given), memory._pieces(_store(), 'head', given, characters)::varchar,
        left(given::varchar, characters));

-- Of its messages, only the last that `speaker` wrote.
create macro _ending(given, speaker) as
    if(_is_packed(given), memory._pieces(_store(), 'ending', given, speaker), given);

create macro _piece(id) as memory._pieces(_store(), 'piece', id, '')::varchar;

create macro _payload_mentions(payload, packed_bytes, search) as
    if(packed_bytes is null, mentions(payload::varchar, search),
        memory._pieces(_store(), 'mentions', payload, search)::varchar = 'true');
