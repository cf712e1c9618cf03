-- A span's `citations` attribute has an id that no retrieval span of its run returned. A run is
-- judged once it has succeeded or paused, and only if all that it retrieved was recorded with ids.
--
-- title: A citation has no evidence
-- severity: warning
-- advice: The model may have made the source up. Check citations against what this turn retrieved
--   before showing them. If the passage came from an earlier turn, report it in a retrieval span.
--
-- @per run
-- @needs _native_spans where contains(attributes::varchar, '"citations"')
with cited as materialized (
    select instance, run_id, last_seq, cited ->> '$' as id
    from (
        select instance, run_id, last_seq, unnest(json_extract(_only(attributes, '{"citations": true}'), '$.citations[*]')) as cited
        from _native_spans
        where contains(attributes::varchar, '"citations"')
    )
    where json_type(cited) in ('VARCHAR', 'BIGINT', 'UBIGINT')
),

retrieved as (
    select
        run_id,
        flatten(list(ids)) as ids,
        bool_and(status = 'error' or coalesce(
            json_type(found) = 'ARRAY' and len(ids) = json_array_length(found), false
        )) as is_known
    from (
        select run_id, status, _only(output, '{"id": true}') as found, json_extract_string(found, '$[*].id') as ids
        from _native_spans
        where kind = 'retrieval' and run_id in (select run_id from cited)
    )
    group by run_id
)

select
    instance, run_id,
    '' as group_key,
    concat(
        'The run cites ', clipped(string_agg(distinct quoted(id), ', ' order by quoted(id))),
        ', which it did not retrieve.'
    ) as summary,
    list(last_seq) as evidence
from cited
left join retrieved using (run_id)
where is_known is not false and list_contains(ids, id) is not true
    and run_id in (select run_id from _native_runs where status in ('ok', 'waiting') and missing_spans = 0)
group by instance, run_id
