-- The model calls whose input came within a tenth of their model's input limit, with its size.
--
-- @needs _native_spans where input_tokens >= 1800
with large as materialized (
    select first_seq, run_key, instance, model, input_tokens from _native_spans
    semi join (from _calls where not is_summed) using (first_seq)
    where input_tokens >= 1800
),

windows as materialized (
    select span.instance, span.model, span.input_tokens as most, try_cast(_context('limit', {'call': _call(span)}) as bigint) as size
    from _native_spans as span
    where first_seq in (select arg_max(first_seq, input_tokens::hugeint * 9007199254740992 + first_seq) from large group by instance, model)
)

select first_seq, run_key, size
from large
join windows using (instance, model)
-- A call that was larger shows that this account has another window.
where input_tokens * 10 >= size * 9 and most <= size
