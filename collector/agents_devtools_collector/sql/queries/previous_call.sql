-- What the model call $seq changed since the previous one, why its cache missed, its part at $position,
-- and where those, and what its error points at, are in its request.
with linked as materialized (select first_seq, previous_seq, relation, miss from _calls where first_seq = $seq)

select relation, _context('changes', {
    'call': _call(span), 'earlier': _call(earlier), 'relation': relation, 'miss': miss, 'number': $position::bigint,
    'error': _left(span.error, 20000)
}) as answer
from (from _native_spans where first_seq = $seq) as span
left join linked using (first_seq)
left join (from _native_spans where first_seq = (select previous_seq from linked)) as earlier on true
