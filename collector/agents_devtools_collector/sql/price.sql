-- Cached tokens are part of the input, at their own rates or else the input's. With no rate for
-- the input or the output, the cost stays NULL. Rates that are not whole give a lower bound.
update $table as priced
set price_slot = null, cost_usd = if(is_whole, usd, null), min_cost_usd = if(is_whole, null, usd)
from (
    select
        spans.rowid as place,
        list_filter(tiers, lambda t: t.start < input_tokens)[-1] as rate,
        rate['is_whole'] as is_whole,
        -- A tier goes by one prompt's size, which a sum over several calls does not tell.
        if(rate['start'] < 0 or kind in ('llm', 'try'), 0, null) + (
            (input_tokens - coalesce(cached_tokens, 0) - coalesce(cache_write_tokens, 0)) * rate['input']
            + coalesce(cached_tokens, 0) * coalesce(rate['cache_read'], rate['input'])
            + coalesce(cache_write_tokens, 0) * coalesce(rate['cache_write'], rate['input'])
            + if(coalesce(output_tokens, 0) = 0, 0, output_tokens * rate['output'])
        ) / 1e6 + coalesce(rate['per_request'], 0) as usd
    from $table as spans, (
        select unnest(from_json($1, '[{
            "model": "VARCHAR", "provider": "VARCHAR", "billed_at": "VARCHAR", "terms": "VARCHAR", "slot": "BIGINT",
            "tiers": [{
                "start": "BIGINT", "input": "DOUBLE", "output": "DOUBLE", "cache_read": "DOUBLE",
                "cache_write": "DOUBLE", "per_request": "DOUBLE", "is_whole": "BOOLEAN"
            }]
        }]'), max_depth := 2)
    ) as tariffs
    where price_slot = slot
        and spans.model = tariffs.model
        and spans.terms = tariffs.terms
        and spans.provider is not distinct from tariffs.provider
        and spans.billed_at is not distinct from tariffs.billed_at
)
where priced.rowid = place
