-- The model call before this one in its run, by choice one of the same agent.
select first_seq as seq, input
from spans
where run_id = $run and first_seq = (
    select first_seq
    from spans
    where run_id = $run and kind = 'llm' and input is not null
        and (started_at, first_seq) < ($started::timestamp, $seq)
    order by (input ->> '$[0].content') is not distinct from $opening desc, started_at desc, first_seq desc
    limit 1
)
