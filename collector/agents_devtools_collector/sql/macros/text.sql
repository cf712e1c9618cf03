create macro mentions(text, search) as regexp_matches(text, regexp_escape(search), 'i');

-- Names arrive percent-encoded, and people search for what they read.
create macro names_instance(instance, search) as
    mentions(instance, search)
    or (contains(instance, '%') and coalesce(mentions(try(url_decode(instance)), search), false));

-- Turns text copied from the stream, such as `method: "put", id: 3`, into a pattern for its JSON.
create macro as_shown_in_a_row(search) as '(?i)' || regexp_escape(search)
    .replace('\:\ ', '"?: ?')
    .replace('\,\ ', ', ?("(spanId|runId|parentId|follows)":("[^"]*"|null),)*"?')
    .replace('\{', '\{"?');

create macro is_of_a_run(event_type) as regexp_matches(event_type, '^(span|fiber:run|task|chat:turn):');

-- The Cloudflare SDK's own callbacks.
create macro is_internal_callback(name) as regexp_matches(name, '^_(_?cf[_A-Z]|chatRecovery|cleanupStreamBuffers$)');

create macro clipped(text) as
    if(length(text) > 300, left(text, 299) || '…', text);

create macro quoted(text) as '"' || left(text, 80) || '"';

create macro followed_by(text, sentence) as
    if(sentence is null, text, rtrim(text, '.') || '. ' || sentence);

create macro counted(number, noun) as
    format('{:,} {}{}', number::bigint, noun, if(number = 1, '', 's'));

create macro rounded_text(number, digits) as
    regexp_replace((floor(number * 10 ** digits + 0.5) / 10 ** digits)::varchar, '\.0$', '');

create macro two_units(amount, per, large, small) as
    concat(amount // per, ' ', large, ' ' || nullif(amount % per, 0) || ' ' || small);

-- The page and the commands write a duration in the same way, and one test holds all three to it.
create macro format_duration(given) as list_transform([given::double], lambda ms: case
    when ms < 999.5 then rounded_text(ms, (ms < 1)::int + (ms < 10)::int) || ' ms'
    when ms < 59950 then rounded_text(ms / 1000, 1 + (ms < 10000)::int) || ' s'
    when ms < 3599500 then two_units(floor(ms / 1000 + 0.5)::bigint, 60, 'min', 's')
    when ms < 172800000 then two_units(floor((ms + 500) / 60000)::bigint, 60, 'h', 'min')
    else two_units(floor(ms / 3600000)::bigint, 24, 'd', 'h')
end)[1];

create macro is_timeout(error) as coalesce(regexp_matches(error, '(?i)time(d )?out|deadline'), false);

-- The innermost of the user's own frames, with its text.
create macro own_line(source_lines) as
    concat_ws(': ', source_lines ->> '$[#-1][0]', source_lines ->> '$[#-1][1]').nullif('');
