-- The spans whose latest event is in a range of seqs, and that have ended. Their values
-- are JSON text that may hold references, and their errors may be abridged.
with gone as (
    select sender, gone_seq, gone_at from _gone_senders where gone_seq > $after
)

select
    span_id, parent_id, run_id, conversation_id, instance, kind, name, status, error, stack::varchar as stack,
    epoch_us(started_at) as start_us, duration_ms, first_token_ms,
    input::varchar as input, output::varchar as output, attributes::varchar as attributes,
    model, input_tokens, output_tokens, cached_tokens, cost_usd, inferred
from _spans
left join gone using (sender)
left join (select first_seq, reported_seq from _native_spans where last_seq > $after) using (first_seq)
where status <> 'running' and not (status = 'waiting' and ended_at is null) and (status <> 'unknown' or error is null)
    and last_seq > (select if(count(*) > 0, 0, $after) from gone)
    and if(status = 'interrupted' and ended_at = gone_at, greatest(gone_seq, last_seq), coalesce(reported_seq, last_seq))
        between $after + 1 and $until
order by last_seq
