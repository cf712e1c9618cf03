-- A model call was refused as too long, or its input reached 90% of the model's input limit. That
-- limit is the context window, less any room reserved for the output. The summary names the largest
-- parts of the input.
--
-- title: The context is too large for the model
-- severity: warning
-- advice: Cut the largest part first: shorten tool results, drop or summarise old messages, or offer
--   fewer tools. The run's Context view shows every part.
--
-- @per run
-- @needs _native_spans where (kind = 'llm' and status = 'error') or exists (from _full_calls)
with refused as (
    select first_seq, null::bigint as size
    from _native_spans
    where kind = 'llm' and status = 'error' and is_too_long(error)
),

latest as materialized (
    select arg_max(span, first_seq) as span, arg_max(size, first_seq) as size, max(last_seq, 20) as evidence
    from (from refused union all select first_seq, size from _full_calls)
    join _native_spans as span using (first_seq)
    group by instance, run_id, model, size is null
)

select
    span.instance, span.run_id,
    concat(span.model, if(size is null, ':refused', ':full')) as group_key,
    concat(
        if(size is null,
            concat('A call ', 'to ' || quoted(span.model) || ' ', 'was refused for its length: ', rtrim(clipped(span.error), '.'), '.'),
            format('A call to {} had {:,} input tokens, {}% of its input limit of {:,}.',
                quoted(span.model), span.input_tokens, span.input_tokens * 100 // size, size)),
        ' Its largest parts: ' || (_context('largest', {'call': _call(span)}) ->> '$') || '.'
    ) as summary,
    evidence
from latest
