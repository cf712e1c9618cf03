-- `findings`, but only repeats within one run are one row. Its `summary` tells of that run alone.
--
-- @rules
select
    -- Read apart, so that the lines of other runs are not parsed further.
    line ->> 'run_id' as run_id,
    unnest(from_json(line, '{
        "rule": "VARCHAR", "severity": "VARCHAR", "title": "VARCHAR", "instance": "VARCHAR",
        "summary": "VARCHAR", "advice": "VARCHAR", "evidence": ["BIGINT"],
        "occurrences": "BIGINT", "wasted_ms": "DOUBLE", "wasted_tokens": "BIGINT",
        "wasted_usd": "DOUBLE", "last_at": "TIMESTAMP", "group_key": "VARCHAR"
    }'))
from (select unnest(string_split(getvariable('_findings_by_run')::varchar, chr(10))) as line)
