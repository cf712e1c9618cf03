-- Text that has streamed since $since. It comes straight from the events, to show it at once.
with deltas as materialized (
    -- Those that do not fit come with the next request.
    from (
        select seq, subject, payload, packed_bytes
        from _events
        where seq > $since and type = 'span:delta' and run_key = hash($run::varchar) and run_id = $run
        order by seq
        limit 2000
    )
    qualify coalesce(sum(packed_bytes) over (order by seq rows between unbounded preceding and 1 preceding), 0) < 8e6
)

select
    seq, subject as span_id,
    _whole_text(payload ->> 'text') as text, _whole_text(payload ->> 'reasoning') as reasoning
from deltas
order by seq
