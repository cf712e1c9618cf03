-- Turn `_occurrences` into one JSON list of findings, worst first. $1 lists the rules.
-- If $2 is true, each run has findings of its own, and so has each occurrence outside a run.
with rules (rule, title, severity, advice) as (
    select unnest(from_json($1::varchar, '[{
        "name": "VARCHAR", "title": "VARCHAR", "severity": "VARCHAR", "advice": "VARCHAR"
    }]'), recursive := true)
),

grouped as (
    select
        rule, instance, severity,
        coalesce(group_key, summary) as group_key,
        arg_max(
            {'summary': summary, 'run_summary': run_summary, 'run_id': run_id, 'advice': advice},
            (coalesce(list_max(evidence), 0), summary, run_id)
        ) as latest,
        list_sort(list_distinct(flatten(list(evidence))))[-20:] as evidence,
        count(*) as occurrences,
        round(sum(wasted_ms), 3) as wasted_ms,
        try_cast(sum(wasted_tokens) as bigint) as wasted_tokens,
        round(sum(wasted_usd), 12) as wasted_usd,
        list_sort(list_distinct(list(run_id))) as run_ids,
        list_sort(list_distinct(flatten(list(schedule_ids)))) as schedule_ids
    from _occurrences
    group by rule, instance, severity, coalesce(_occurrences.group_key, summary),
        case when $2::boolean then coalesce(_occurrences.run_id, _occurrences.evidence::varchar) end
),

described as (
    select
        grouped.* exclude (latest, severity),
        coalesce(grouped.severity, rules.severity) as severity,
        title,
        latest.run_id,
        left(latest.summary, 1000) as summary,
        case when $2::boolean then left(latest.run_summary, 1000) end as run_summary,
        coalesce(latest.advice, rules.advice) as advice,
        ts as last_at
    from grouped
    join rules using (rule)
    left join (select seq, ts from _events where is_timed(ts)) on seq = evidence[-1]
)

select to_json(list(described order by
    list_position(['error', 'warning', 'info'], severity), occurrences desc,
    evidence[-1] desc, rule, instance, summary
))::varchar
from described
