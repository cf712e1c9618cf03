-- The tools that a model asked for outside any framework, and that no span shows to have run.
-- The name is NULL if the reply was not kept.
with asking as materialized (
    select output from _spans
    where kind = 'llm' and status = 'ok' and (attributes ->> 'finish_reason') = 'tool_calls'
        and (run_id in (select run_id from _runs where status = 'unanswered') or (run_id, span_id) in (
            select (run_id, subject) from _events where is_of_span and (payload ->> 'follows') is not null
        ))
        -- A tool that the request chose is structured output.
        and not coalesce(contains(_only(request, '{"tool_choice": true}') ->> 'tool_choice', '"name"'), false)
),

asked as materialized (
    select unnest(_only(output, '{"tool_calls": {"function": {"name": true}}}') ->> '$.tool_calls[*].function.name') as name from asking
),

shown as materialized (
    select name from _spans
    where kind in ('tool', 'handoff') and (not inferred or status in ('ok', 'error'))
)

select name from (from asked except all from shown)
where (select count(*) from asked) > (select count(*) from shown)
union all
select null from asking where output is null and not exists (from shown)
