-- What the rules find this time. It starts with the rows of users' rules, which come as the JSON list $1.
-- A rule whose `summary` adds up several runs gives the share of this one in `run_summary`.
create temp table _found as
select unnest(from_json($1::varchar, '[{
    "rule": "VARCHAR", "summary": "VARCHAR", "evidence": ["BIGINT"], "instance": "VARCHAR",
    "run_id": "VARCHAR", "schedule_ids": ["VARCHAR"], "group_key": "VARCHAR", "severity": "VARCHAR",
    "advice": "VARCHAR", "wasted_ms": "DOUBLE", "wasted_tokens": "BIGINT", "wasted_usd": "DOUBLE",
    "run_summary": "VARCHAR"
}]'), max_depth := 2)
