-- The index holds a reference in the place of a large JSON value, and a long text abridged. These
-- build as little as they can. `store/excerpts.py` does the work.
create macro _read(question, given, detail) as memory._blobs(_store(), question, given, detail);

create macro _is_packed(given) as contains(given::varchar, '{"$piece":') or _is_abridged(given);

create macro _whole(given) as
    if(getvariable('leaves_references') is null and _is_packed(given), _read('whole', given, ''), given);

-- The start of its JSON text.
create macro _head(given, characters) as
    if(_is_packed(given), _read('head', given, characters)::varchar, left(given::varchar, characters));

-- The same, but a string has no quotes or escapes.
create macro _start(given, characters) as
    if(_is_packed(given), _read('start', given, characters)::varchar, left(given ->> '$', characters));

-- The value with at least the members that `shape` names. Others may be left out.
create macro _only(given, shape) as if(_is_packed(given), _read('only', given, shape), given);

-- A short stand-in for the value, to give to `is_whole` and `_digest`.
create macro _comparable(given) as if(_is_packed(given), _read('comparable', given, ''), given);

create macro _digest(comparable) as hash(json_normalize(comparable));

-- Its JSON text as the log has it, with its references.
create macro _unabridged(given) as if(_is_abridged(given), _read('unabridged', given, '')::varchar, given::varchar);

create macro _blob(id) as _read('blob', id, '')::varchar;

create macro _value_contains(given, text) as
    if(_is_packed(given), _read('value_contains', given, text)::varchar = 'true', contains(given::varchar, text));

create macro _value_mentions(given, search) as
    if(_is_packed(given), _read('mentions', given, search)::varchar = 'true', has_terms(given::varchar, search, true));

-- Each term may be in the event's payload, its type or its instance.
create macro _event_mentions(payload, packed_bytes, event_type, instance, search) as case
    when packed_bytes is not null then _read('event_mentions', payload,
        concat_ws(chr(1), search::varchar, event_type, instance_names(instance)))::varchar = 'true'
    when if(has_first_term(payload::varchar, search), not is_false_match(payload::varchar, search), false)
        or has_first_term(event_type, search) or has_first_term(instance_names(instance), search)
    then is_one_term(search) or list_bool_and([
        has_term(concat_ws(chr(1), event_type, instance_names(instance), payload::varchar), term, true)
        for term in other_terms(search)
    ])
    else false
end;

-- These give text that may be abridged. Its first 2,100 characters can be read as they are.
create macro _last_text(given, speaker) as
    if(_is_packed(given), nullif(_read('last_text', given, speaker)::varchar, ''), last_text(given, speaker));

create macro _as_text(given) as if(_is_packed(given), _read('as_text', given, '')::varchar, given::varchar);

-- The text stays whole until the Python function has been set up.
create macro _abridged(text) as
    if(strlen(text) < 16384, text, coalesce(_read('abridged', text, '')::varchar, text));

-- These take text that may be abridged.
create macro _whole_text(text) as
    if(getvariable('leaves_references') is null and _is_abridged(text), _read('text', text, '')::varchar, text);

create macro _left(text, characters) as
    if(characters > 2100 and _is_abridged(text), _read('left', text, characters)::varchar, left(text, characters));

create macro _contains(text, part) as
    if(_is_abridged(text), _read('contains', text, part)::varchar = 'true', contains(text, part));

create macro _text_mentions(given, search) as list_transform([given], lambda text:
    if(_is_abridged(text), _read('text_mentions', text, search)::varchar = 'true', has_terms(text, search, false))
)[1];

-- Searches every text that a row in the list of runs can show.
create macro _mentions_run(run_id, conversation_id, instance, name, input, output, error, cause, revision, end_user, search) as
    _text_mentions(concat_ws(
        chr(1), run_id, conversation_id, instance_names(instance), name, input, output, error, cause, revision, end_user
    ), search);

-- Whether an error quotes another: whole, or by a message that is too long to be a coincidence.
create macro passes_on(outer_error, inner_error) as list_transform(
    [regexp_replace(inner_error, '^[\w. ]{1,60}: ', '')], lambda message:
        (length(inner_error) >= 8 and _contains(outer_error, if(length(message) >= 12, message, inner_error)))
        or (contains(message, ' ') and ends_with(outer_error, ': ' || message))
)[1];
