-- The retrieved documents of a run that have these ids.
with documents as (
    select first_seq as seq, unnest(_whole(output) -> '$[*]') as document
    from _spans
    where run_id = $run and kind = 'retrieval'
)

select document ->> 'id' as id, min(seq) as seq, arg_min(document, seq) as document
from documents
where list_contains($ids::varchar[], document ->> 'id')
group by id
