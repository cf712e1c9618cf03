-- The model calls that may have stopped early. Searching the text spares parsing most of it.
--
-- @per run
select first_seq
from _native_spans
where kind = 'llm' and regexp_matches(attributes::varchar,
    '(?i)"finish_reason": ?"(length|max_|reasoning_deadline|pause_turn|server_timeout|continuation)')
