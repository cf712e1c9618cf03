-- The runs that did not simply succeed. `state` changes whenever a run's row does, and with each
-- event while the run is open, since any of them can show that it is stuck.
select
    run_id, instance, name, status, error, cause, cause_span_id, started_at, duration_ms,
    input_tokens, output_tokens, cost_usd, missing_spans, first_seq, last_seq,
    case when input is not null then hash(input) end as prompt,
    hash(
        instance, name, status, error, cause_span_id, started_at, ended_at, duration_ms, first_seq, last_seq,
        case when status = 'running' then getvariable('last_seq') end
    ) as state
from _runs
where status not in ('ok', 'cancelled', 'unanswered')
