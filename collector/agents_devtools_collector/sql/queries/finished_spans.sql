-- The spans whose latest event is in a range of seqs, and that have ended.
with lost as (
    select sender, lost_seq, lost_at from _lost_senders where lost_seq > $after
)

select
    span_id, parent_id, run_id, conversation_id, instance, kind, name, status, error, stack,
    epoch_us(started_at) as start_us, duration_ms, first_token_ms,
    input, output, attributes, model, input_tokens, output_tokens, cached_tokens, cost_usd
from spans
left join lost using (sender)
where status <> 'running'
    and last_seq > (select if(count(*) > 0, 0, $after) from lost)
    and if(status = 'interrupted' and ended_at = lost_at, greatest(lost_seq, last_seq), last_seq)
        between $after + 1 and $until
order by last_seq
