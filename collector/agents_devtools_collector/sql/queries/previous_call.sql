-- The model call before this one in its run, by choice one of the same agent.
with earlier as materialized (
    select first_seq, started_at, input
    from _spans
    where run_id = $run and kind = 'llm' and input is not null
        and (started_at, first_seq) < ($started::timestamp, $seq)
    order by started_at desc, first_seq desc
    limit 100
),

chosen as (
    from earlier
    order by (_first_item(input) ->> 'content') is not distinct from $opening desc, started_at desc, first_seq desc
    limit 1
)

select true as is_packed, first_seq as seq, input from chosen
