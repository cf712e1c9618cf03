-- What the rules find. It starts with the rows of users' rules, which come as the JSON list $1.
create temp table _occurrences as
select unnest(from_json($1::varchar, '[{
    "rule": "VARCHAR", "summary": "VARCHAR", "evidence": ["BIGINT"], "instance": "VARCHAR",
    "run_id": "VARCHAR", "schedule_ids": ["VARCHAR"], "group_key": "VARCHAR", "severity": "VARCHAR",
    "advice": "VARCHAR", "wasted_ms": "DOUBLE", "wasted_tokens": "BIGINT", "wasted_usd": "DOUBLE"
}]'), max_depth := 2)
