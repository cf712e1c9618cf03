-- The retrieved documents of a run that have these ids.
with sources as materialized (
    select id, min(first_seq) as seq
    from (
        select first_seq, unnest(_only(output, '{"id": true}') ->> '$[*].id') as id
        from _spans
        where run_id = $run and kind = 'retrieval'
    )
    where list_contains($ids::varchar[], id)
    group by id
),

outputs as materialized (select first_seq as seq, output from _spans where first_seq in (select seq from sources))

select id, seq, first(document) as document
from (select seq, unnest(_whole(output) -> '$[*]') as document from outputs) as documents
join sources using (seq)
where (document ->> 'id') = id
group by id, seq
