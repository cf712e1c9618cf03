-- Calls that were billed for more than tokens, each with the cost that was worked out for it.
update $table as priced
set price_slot = null, cost_usd = if(is_whole, usd, null), min_cost_usd = if(is_whole, null, usd)
from (
    select unnest(from_json($1, '[{"seq": "BIGINT", "usd": "DOUBLE", "is_whole": "BOOLEAN"}]'), max_depth := 2)
) as bills
where first_seq = seq
