-- What one command of `run` did, as JSON. The id of each of its senders starts with $launch.
with own_events as (
    select seq, type from events
    where starts_with(sender, $launch)
        or (starts_with(type, 'devtools:client:') and starts_with(subject, $launch))
        or seq in (select seq from losses where starts_with(sender, $launch))
),

own_runs as (
    select
        run_id, name, status, duration_ms, input_tokens, output_tokens, cost_usd, first_seq, incomplete,
        unreported > 0 or incomplete or status = 'running' as are_tokens_partial,
        are_tokens_partial or unpriced > 0 as is_cost_partial
    from runs
    where run_id in (select run_id from spans where starts_with(sender, $launch))
),

own_findings as (
    select
        findings as finding,
        list_intersect(evidence, (select list(seq) from own_events
            where seq in (select unnest(evidence) from findings))) as own_evidence,
        list_intersect(run_ids, (select list(run_id) from own_runs)) as own_run_ids
    from findings
),

gaps as (
    select count(*) > 0 as has_gap from losses
    where seq in (select seq from own_events)
        or (place = 'discarded' and seq > (select min(seq) from own_events))
)

select to_json({
    'events': (select count(*) from own_events),
    'runs': count(*),
    'has_activity': count(*) > 0 or exists (from own_events where regexp_matches(type, '^(schedule:|queue:|recovery:|connect$)')),
    'input_tokens': sum(input_tokens),
    'output_tokens': sum(output_tokens),
    'cost_usd': round(sum(cost_usd), 12),
    'are_tokens_partial': coalesce(bool_or(are_tokens_partial), false) or (from gaps),
    'is_cost_partial': coalesce(bool_or(is_cost_partial), false) or (from gaps),
    'latest_runs': coalesce(max_by(own_runs, first_seq, 10), []),
    'findings': (
        select coalesce(list(own_findings), []) from own_findings
        where len(own_evidence) > 0 or len(own_run_ids) > 0
    )
})
from own_runs
