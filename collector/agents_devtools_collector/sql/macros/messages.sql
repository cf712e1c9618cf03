-- One byte is quicker to scan than a word.
create type _level as enum ('error', 'warn', 'info');

-- Epoch milliseconds, as the page and the wire count time.
create macro epoch_millis(ts) as epoch_us(ts) / 1000;

create macro millis_between(earlier, later) as (epoch_us(later) - epoch_us(earlier)) / 1000;

-- NULL for a number that is no time, where a cast would fail the whole statement.
create macro at_millis(millis) as
    case when millis between 0 and 1e14 then make_timestamp((millis * 1000)::bigint) end;

-- One number that orders events by their own time, then by arrival.
create macro moment(ts, seq) as epoch_us(ts)::hugeint * 9007199254740992 + seq;

-- A reported amount, or NULL if it is negative, infinite or absurd.
create macro amount(value) as case when value between 0 and 1e15 then value end;

-- DuckDB tests this as it scans, whereas for `in` it first reads every row's other columns.
create macro is_among(value, choices) as list_position(choices, value) is not null;

create macro mentions(text, search) as regexp_matches(text, regexp_escape(search), 'i');

-- Names arrive percent-encoded, and people search for what they read.
create macro names_instance(instance, search) as
    mentions(instance, search)
    or (contains(instance, '%') and coalesce(mentions(try(url_decode(instance)), search), false));

-- Neither a normal closure, nor a peer going away, nor a close frame without a code.
create macro is_abnormal_close(code) as coalesce(code not in (1000, 1001, 1005), false);

create macro is_cut_short(finish_reason) as
    lower(finish_reason) in ('length', 'max_tokens', 'max_output_tokens');

-- A file that gave no times has its events put on this day, in order.
create macro is_timed(ts) as ts >= timestamp '2000-01-02' or ts < timestamp '2000-01-01';

-- The lambda names the argument once. A macro would copy it to each use, which is slow to plan.
create macro content_text(given) as list_transform([given], lambda content: nullif(
    case json_type(content)
        when 'VARCHAR' then json_extract_string(content, '$')
        when 'ARRAY' then list_aggr(json_extract_string(content, '$[*].text'), 'string_agg', chr(10))
    end, ''
))[1];

create macro last_content(messages, speaker) as json_extract(
    list_filter(messages, lambda one: json_extract_string(one, 'role') = speaker)[-1], 'content'
);

-- What `speaker` said last, in text, a message, a list of messages or a function's arguments.
create macro said(given, speaker) as content_text(case json_type(given)
    when 'VARCHAR' then given
    when 'ARRAY' then last_content(json_extract(given, '$[*]'), speaker)
    when 'OBJECT' then coalesce(
        last_content(json_extract(given, '$.messages[*]'), speaker),
        list_filter(
            json_extract(given, [
                'content', 'prompt', 'question', 'message', 'query', 'input', 'answer', 'output',
                'text', 'result'
            ]) || if(len(json_keys(given)) = 1, json_extract(given, '$.*'), []),
            lambda field: json_type(field) = 'VARCHAR'
        )[1],
        json_extract(given, 'content')
    )
end);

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
