-- What each run's outermost span, its first model call and its last one were given. The values may
-- be references, or abridged.
select
    run_id,
    arg_min(input::varchar, (started_at, first_seq)) filter (kind <> 'llm') as outermost,
    arg_min(input::varchar, (started_at, first_seq)) filter (kind = 'llm') as first_call,
    arg_max(input::varchar, (started_at, first_seq)) filter (kind = 'llm') as last_call
from _spans
where kind = 'llm' or parent_id is null
group by run_id
