-- The runs of a conversation that are nearest to one of them.
from (
    select run_id, status, started_at, first_seq, left(input, 80) as input
    from _runs
    where conversation_id = $conversation
    order by abs(first_seq - $seq)
    limit 9
)
order by started_at, first_seq
