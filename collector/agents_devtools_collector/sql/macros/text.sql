-- A `search` is the JSON list of its terms, which `base/search_terms.py` makes. DuckDB compiles a
-- constant pattern once, and any other for each row. So the first term is looked for in this way,
-- and the others only in the rows that are left, mostly without a pattern.
create macro has_first_term(text, search) as regexp_matches(text, search::varchar ->> '$[0].pattern');

-- For JSON that has the first term: whether each match begins with the letter of an escape.
create macro is_false_match(text, search) as case
    when (search::varchar ->> '$[0].json_pattern') is null then false
    when contains(text, '\') then not regexp_matches(text, search::varchar ->> '$[0].json_pattern')
    else false
end;

create macro other_terms(search) as from_json(search::varchar,
    '[{"needle": "VARCHAR", "pattern": "VARCHAR", "is_plain": "BOOLEAN", "json_pattern": "VARCHAR"}]')[2:];

create macro is_one_term(search) as (search::varchar -> '$[1]') is null;

create macro has_term(text, term, is_json) as case
    when not contains(lower(text), term.needle) then false
    when is_json and term.json_pattern is not null and contains(lower(text), '\' || term.needle)
        then regexp_matches(text, term.json_pattern)
    when term.is_plain then true
    else regexp_matches(text, term.pattern)
end;

create macro has_terms(text, search, is_json) as case
    when has_first_term(text, search) is not true then false
    when is_json and is_false_match(text, search) then false
    when is_one_term(search) then true
    else list_bool_and([has_term(text, term, is_json) for term in other_terms(search)])
end;

-- Names arrive percent-encoded, and people search for what they read. No phrase spans a chr(1).
create macro instance_names(instance) as
    if(contains(instance, '%'), concat_ws(chr(1), instance, try(url_decode(instance))), instance);

create macro names_instance(instance, search) as has_terms(instance_names(instance), search, false);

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
