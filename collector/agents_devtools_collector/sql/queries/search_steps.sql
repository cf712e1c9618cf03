-- The fields of steps that have all the terms of $search, newest run first.
-- The texts may be references, or abridged.
with hits as materialized (
    select run_id, span_id, kind, name, first_seq, unnest(list_filter([
        if(_value_mentions(input, $search), 'input', null),
        if(_value_mentions(output, $search), 'output', null),
        if(_text_mentions(error, $search), 'error', null)
    ], lambda field: field is not null)) as field
    from _spans
),

-- A model's input repeats all that came before it.
told as (
    from hits
    qualify (kind, field) is distinct from ('llm', 'input') or first_seq = min(first_seq) over (partition by run_id)
),

shown as materialized (
    select told.*, runs.status as run_status, runs.started_at, runs.first_seq as run_seq, count(*) over () as total,
        count(distinct run_id) over () as runs
    from told
    join _runs as runs using (run_id)
    order by runs.started_at desc, run_seq desc, told.first_seq, field
    limit $limit offset $skip
)

select
    shown.* exclude (started_at, run_seq),
    case field when 'input' then input::varchar when 'output' then output::varchar else error end as text
from shown
join _spans using (first_seq)
order by shown.started_at desc, run_seq desc, first_seq, field
