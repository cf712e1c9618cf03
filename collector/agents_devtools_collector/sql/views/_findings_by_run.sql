-- `findings`, but only repeats within one run are one row. Its `summary` tells of that run alone.
--
-- @rules
select unnest(from_json(coalesce(getvariable('_findings_by_run'), '[]'), '[{
    "rule": "VARCHAR", "severity": "VARCHAR", "title": "VARCHAR", "instance": "VARCHAR",
    "run_id": "VARCHAR", "summary": "VARCHAR", "advice": "VARCHAR", "evidence": ["BIGINT"],
    "occurrences": "BIGINT", "wasted_ms": "DOUBLE", "wasted_tokens": "BIGINT",
    "wasted_usd": "DOUBLE", "last_at": "TIMESTAMP", "group_key": "VARCHAR"
}]'), max_depth := 2)
