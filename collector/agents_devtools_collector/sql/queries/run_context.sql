-- What fills each of the latest 5,000 model calls of a run. `total` counts them all.
with chosen as materialized (
    select first_seq, count(*) over () as total from _native_spans
    where run_id = $run and kind = 'llm'
    order by started_at desc, first_seq desc
    limit 5000
),

large as (from _outlines),

linked as materialized (select first_seq, previous_seq, is_loose, place from _with_previous_near('chosen', 'large')),

outside as materialized (
    from _native_spans where first_seq in (select previous_seq from linked except select first_seq from linked)
)

select
    (select max(total) from chosen) as total,
    _context('run', {
        'calls': list({
            'call': _call(span), 'earlier': _call(earlier), 'previous_seq': previous_seq, 'is_loose': is_loose
        } order by place),
        'tools_run': (select list(distinct name) from _native_spans where run_id = $run and kind = 'tool' and name is not null)
    }) as context
from linked
join (from _native_spans where run_id = $run and kind = 'llm') as span using (first_seq)
left join outside as earlier on earlier.first_seq = previous_seq
having count(*) > 0
