-- `cache_breaks`, and the calls that a cache marker would have made cheaper, as `unmarked`.
with missed as materialized (select first_seq, unnest(miss) from _calls where miss is not null)

select span.span_id, span.run_id, earlier.span_id as previous_span_id, span.instance, span.last_seq, missed.*
from missed
join _native_spans as span using (first_seq)
left join (select first_seq, span_id from _native_spans where first_seq in (select compared_seq from missed)) as earlier
    on earlier.first_seq = compared_seq
