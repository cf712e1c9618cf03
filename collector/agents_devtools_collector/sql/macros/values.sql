-- A reported amount, or NULL if it is negative, infinite or absurd.
create macro amount(value) as case when value between 0 and 1e15 then value end;

-- Like `in`, but DuckDB applies it during the scan, before it reads a row's other columns.
create macro is_among(value, choices) as list_position(choices, value) is not null;

-- Arguments that were hidden, cut or replaced by a placeholder may differ where we cannot see.
create macro is_whole(input) as
    input is not null and not regexp_matches(input::varchar, '(?i)redacted|"<[^"<>]*>"|…\(truncated\)');

-- Whether it holds a marker of `store/abridging.py`, and how many bytes those stand for.
create macro _is_abridged(given) as contains(given::varchar, chr(64976) || '~cut~');
create macro _abridged_bytes(given) as case when _is_abridged(given)
    then list_sum(regexp_extract_all(given::varchar, '\x{FDD0}~cut~=?[\w-]{16}:(\d{1,12});', 1)::bigint[])::bigint end;

-- The same for the runs of one process that have the same name and prompt.
create macro _task(sender, name, input) as case when input is not null then hash(sender, name, input)::varchar end;

-- Whether a run's totals are only lower bounds.
create macro lacks_tokens(run) as run.unreported > 0 or run.incomplete;
create macro lacks_cost(run) as lacks_tokens(run) or run.unpriced > 0;

-- What the page shows: work that went on after Clear, in the chosen instance.
create macro in_scope(seq, instance, after_seq, wanted) as
    seq > coalesce(after_seq, 0) and (wanted is null or instance = wanted);
