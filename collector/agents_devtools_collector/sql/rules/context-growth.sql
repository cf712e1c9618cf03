-- Over four or more calls to one model in a run, the input grew to five times its first size and to
-- at least 32,000 tokens, and the latest call was the largest. The summary names the part that grew
-- most. Nothing is reported if the prompt cache covered three quarters of the repeated input.
--
-- title: The context runs away
-- severity: warning
-- advice: Every call pays again for all that came before. Shorten large tool results, and drop or
--   summarise old messages.
--
-- @per run
-- @needs _native_spans where input_tokens >= 32000
with runaway as materialized (
    select
        instance, run_id, model,
        count(*) as calls, max(input_tokens) as most, sum(input_tokens) as sent, sum(cached_tokens) as cached,
        arg_min({'tokens': input_tokens, 'seq': first_seq}, (started_at, first_seq)) as opening,
        arg_max({'tokens': input_tokens, 'seq': first_seq}, (started_at, first_seq)) as latest
    from _native_spans
    where kind = 'llm' and input_tokens > 0
        and run_key in (select run_key from _native_spans where input_tokens >= 32000)
    group by all
    having calls >= 4 and latest['tokens'] = most and most >= greatest(32000, 5 * opening['tokens'])
        and coalesce(cached, 0) < 0.75 * (sent - most)
)

select
    runaway.instance, runaway.run_id,
    coalesce(runaway.model, '') as group_key,
    concat(
        format(
            'The input grew from {:,} to {:,} tokens over {:,} model calls.',
            opening.tokens, latest.tokens, calls
        ),
        ' What grew most: ' || (_context('growth', {'earlier': _call(first), 'call': _call(last)}) ->> '$') || '.'
    ) as summary,
    [first.last_seq, last.last_seq] as evidence
from runaway
join _native_spans as first on first.first_seq = opening.seq
join _native_spans as last on last.first_seq = latest.seq
