-- Over four or more calls of one model in a run, the input grew to five times its first size and
-- to 32,000 tokens or more, and was at its largest in the latest call.
--
-- title: The context runs away
-- severity: warning
-- advice: Every call pays again for all that came before. Shorten large tool results, and drop or
--   summarise old messages.
with growth as (
    select
        instance, run_id, model,
        count(*) as calls,
        arg_min({'tokens': input_tokens, 'seq': last_seq}, (started_at, first_seq)) as opening,
        arg_max({'tokens': input_tokens, 'seq': last_seq}, (started_at, first_seq)) as latest,
        max(input_tokens) as most
    from _native_spans
    where kind = 'llm' and input_tokens > 0
        and run_key in (select run_key from _native_spans where input_tokens >= 32000)
    group by all
)

select
    instance, run_id,
    coalesce(model, '') as group_key,
    format(
        'The input grew from {:,} to {:,} tokens over {:,} model calls.',
        opening.tokens, latest.tokens, calls
    ) as summary,
    [opening.seq, latest.seq] as evidence
from growth
where calls >= 4 and latest.tokens = most and most >= greatest(32000, 5 * opening.tokens)
