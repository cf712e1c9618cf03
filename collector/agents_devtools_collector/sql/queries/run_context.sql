-- What fills each of the latest 5,000 model calls of a run. `total` counts them all.
with chosen as materialized (
    select first_seq, previous_seq, relation, miss, count(*) over () as total from _calls
    where run_id = $run
    order by started_at desc, first_seq desc
    limit 5000
)

select
    max(total) as total,
    _context('run', {
        'calls': list(
            {'call': _call(span), 'previous_seq': previous_seq, 'relation': relation, 'miss': miss}
            order by started_at, first_seq
        ) filter (relation is distinct from 'unreadable'),
        'tools_run': (select list(distinct name) from _native_spans where run_id = $run and kind = 'tool' and name is not null)
    }) as context
from chosen
join (from _native_spans where run_id = $run and kind = 'llm') as span using (first_seq)
having count(*) > 0
