-- One row per diagnosed problem, worst first. Repeats in one instance are one row.
--
-- rule: The rule that found it, such as `run-failed`.
-- severity: `error`, `warning` or `info`.
-- title: The rule's name in words.
-- instance: The agent instance; NULL if it concerns the data as a whole.
-- run_id: The run of its latest occurrence, if it happened in one.
-- summary: What happened at its latest occurrence, with the numbers.
-- advice: What to do.
-- evidence: The `seq` of the events that prove it; the latest 20, in the order of the log.
-- occurrences: How many times it happened.
-- wasted_ms: The time that they wasted, as far as it is known.
-- wasted_tokens: The tokens that they wasted, as far as they are known.
-- wasted_usd: The US dollars that they wasted, as far as they are known. Two findings can be
--   about the same work, so do not add these up across rules.
-- last_at: The time of its latest evidence.
-- run_ids: Every run concerned.
-- schedule_ids: Every schedule concerned.
-- group_key: Findings of one rule that share it are the same problem in different instances.
--
-- @rules
select unnest(from_json(line, '{
    "rule": "VARCHAR", "severity": "VARCHAR", "title": "VARCHAR", "instance": "VARCHAR",
    "run_id": "VARCHAR", "summary": "VARCHAR", "advice": "VARCHAR", "evidence": ["BIGINT"],
    "occurrences": "BIGINT", "wasted_ms": "DOUBLE", "wasted_tokens": "BIGINT",
    "wasted_usd": "DOUBLE", "last_at": "TIMESTAMP", "run_ids": ["VARCHAR"],
    "schedule_ids": ["VARCHAR"], "group_key": "VARCHAR"
}'))
from (select unnest(string_split(getvariable('findings')::varchar, chr(10))) as line)
