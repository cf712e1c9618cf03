-- What the model call $seq changed since the previous one, why its cache missed, and its part at $position.
with chosen as (select $seq::bigint as first_seq), large as (from _outlines),

linked as materialized (select first_seq, previous_seq, is_loose from _with_previous_near('chosen', 'large'))

select _context('changes', {
    'call': _call(span), 'earlier': _call(earlier), 'is_loose': is_loose, 'number': $position::bigint
}) as answer
from (from _native_spans where first_seq = $seq) as span
left join linked using (first_seq)
left join (from _native_spans where first_seq = (select previous_seq from linked)) as earlier on true
