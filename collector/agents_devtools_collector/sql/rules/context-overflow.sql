-- A model call was refused for its length, or its input came within a tenth of the model's context
-- window. The summary names the largest parts.
--
-- title: The context is too large for the model
-- severity: warning
-- advice: Cut the largest part first: shorten tool results, drop or summarise old messages, or offer
--   fewer tools. The run's Context view shows every part.
with refused as (
    select first_seq, null::bigint as size
    from _native_spans
    where kind = 'llm' and status = 'error' and is_too_long(error)
),

large as materialized (
    select first_seq, instance, model, input_tokens from _native_spans
    semi join (from _calls where not is_summed) using (first_seq)
    where input_tokens >= 1800
),

windows as materialized (
    select span.instance, span.model, span.input_tokens as most, try_cast(_context('window', {'call': _call(span)}) as bigint) as size
    from _native_spans as span
    where first_seq in (select arg_max(first_seq, input_tokens) from large group by instance, model)
),

nearly_full as (
    select first_seq, size
    from large
    join windows using (instance, model)
    -- A call that was larger shows that this account has another window.
    where input_tokens * 10 >= size * 9 and most <= size
),

latest as materialized (
    select arg_max(span, first_seq) as span, arg_max(size, first_seq) as size, max(last_seq, 20) as evidence
    from (from refused union all from nearly_full)
    join _native_spans as span using (first_seq)
    group by instance, run_id, model, size is null
)

select
    span.instance, span.run_id,
    concat(span.model, if(size is null, ':refused', ':full')) as group_key,
    concat(
        if(size is null,
            concat('A call ', 'to ' || quoted(span.model) || ' ', 'was refused for its length: ', rtrim(clipped(span.error), '.'), '.'),
            format('A call to {} had {:,} input tokens, {}% of its window of {:,}.',
                quoted(span.model), span.input_tokens, span.input_tokens * 100 // size, size)),
        ' Its largest parts: ' || (_context('largest', {'call': _call(span)}) ->> '$') || '.'
    ) as summary,
    evidence
from latest
