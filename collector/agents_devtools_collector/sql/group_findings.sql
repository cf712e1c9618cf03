-- Bring the table `grouped` in line with `_occurrences`: a row of JSON for each finding. Only those
-- whose occurrences have changed are made again. The variable `rules` lists the rules.
-- If `by_run` is true, each run has findings of its own, and so has each occurrence outside a run.
create temp view members as
select *, hash(rule, instance, severity, group_key, own) as group_id
from (
    select
        * replace (
            coalesce(group_key, summary) as group_key,
            if(getvariable('by_run'), coalesce(run_summary, summary), summary) as summary
        ),
        case when getvariable('by_run') then coalesce(run_id, evidence::varchar) end as own
    from _occurrences
);

create temp table digests as
select group_id, hash(group_id, sum(hash(members))) as digest from members group by group_id;

create table if not exists grouped (
    by_run boolean, digest ubigint, rank int, occurrences bigint, last_at timestamp, last_seq bigint, finding varchar
);

delete from grouped where by_run = getvariable('by_run') and digest not in (select digest from digests);

insert into grouped
with rules (rule, title, severity, advice) as (
    select unnest(from_json(getvariable('rules'), '[{
        "name": "VARCHAR", "title": "VARCHAR", "severity": "VARCHAR", "advice": "VARCHAR"
    }]'), recursive := true)
),

changed as (
    from members
    join (from digests anti join (from grouped where by_run = getvariable('by_run')) using (digest)) using (group_id)
),

summed as (
    select
        rule, instance, severity, group_key, digest,
        -- By time, since files can be loaded newest first. Events without times go by seq.
        max({
            'ts': coalesce(last_at, '-infinity'), 'seq': last_seq, 'summary': summary, 'run_id': run_id,
            'advice': advice, 'evidence': evidence
        }, 20) as newest,
        count(*) as occurrences,
        -- A sum of doubles would depend on the order of the rows.
        round(sum(try_cast(wasted_ms as decimal(38, 6))), 3)::double as wasted_ms,
        try_cast(sum(wasted_tokens) as bigint) as wasted_tokens,
        round(sum(try_cast(wasted_usd as decimal(38, 15))), 12)::double as wasted_usd,
        list_sort(list_distinct(list(run_id))) as run_ids,
        list_sort(list_distinct(flatten(list(schedule_ids)))) as schedule_ids
    from changed
    group by rule, instance, severity, group_key, own, digest
),

described as (
    select
        summed.* exclude (newest, severity),
        coalesce(summed.severity, rules.severity) as severity,
        title,
        newest[1].run_id as run_id,
        left(newest[1].summary, 1000) as summary,
        coalesce(newest[1].advice, rules.advice) as advice,
        nullif(newest[1].ts, '-infinity') as last_at,
        newest[1].seq as last_seq,
        flatten([list_reverse_sort(one.evidence) for one in newest]) as seqs
    from summed
    join rules using (rule)
)

select
    getvariable('by_run'), digest, list_position(['error', 'warning', 'info'], severity), occurrences, last_at, last_seq,
    to_json({
        rule: rule, instance: instance, summary: summary, group_key: group_key, run_id: run_id,
        severity: severity, title: title, advice: advice, occurrences: occurrences, last_at: last_at,
        evidence: list_sort(list_filter(seqs, lambda seq, place: list_position(seqs, seq) = place)[:20]),
        wasted_ms: wasted_ms, wasted_tokens: wasted_tokens, wasted_usd: wasted_usd,
        run_ids: run_ids, schedule_ids: schedule_ids
    })
from described;

select finding from grouped
where by_run = getvariable('by_run')
order by rank, occurrences desc, last_at desc nulls last, last_seq desc, finding
