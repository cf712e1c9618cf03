-- As `shown_events`, for some $findings of the query `problems`: their evidence, and all that they count.
with shown as materialized (
    from findings
    semi join (
        select unnest(from_json($findings::varchar, '[{
            "rule": "VARCHAR", "instance": "VARCHAR", "severity": "VARCHAR", "group_key": "VARCHAR"
        }]'), recursive := true)
    ) as listed on hash(listed.rule, listed.instance, listed.severity, listed.group_key)
        = hash(findings.rule, findings.instance, findings.severity, findings.group_key)
),

proofs as materialized (
    select rule, shown.instance, run_ids, schedule_ids, seq, type, subject, payload
    from (select *, unnest(evidence) as seq from shown) as shown
    join _events using (seq)
),

events as (
    -- The latest event of a schedule's instance is evidence only for its time.
    select seq from proofs where len(schedule_ids) = 0 or subject is null
    union all
    select first_seq from _runs where run_id in (select unnest(run_ids) from shown)
    union all
    select first_seq from schedules where (instance, schedule_id) in (select (instance, unnest(schedule_ids)) from shown)
    union all
    -- Only the latest evidence is listed, so a finding that names nothing takes all events of those types.
    select seq from _events
    semi join (select distinct instance, type from proofs where len(run_ids) + len(schedule_ids) = 0) as kinds
        on kinds.type = _events.type and coalesce(kinds.instance = _events.instance, true)
    union all
    -- These findings also count runs in which nothing is wrong.
    select first_seq from _spans
    where kind = 'tool' and (instance, name) in (select (instance, group_key) from shown where rule = 'tool-failing')
    union all
    select first_seq from _spans
    where span_id in (select unnest(payload ->> '$.waitingSpanIds[*]') from proofs where rule = 'blocked-loop')
)

select string_agg(seq, ',') as seqs, (select count(*) from shown) as things from events
