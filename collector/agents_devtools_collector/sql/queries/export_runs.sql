-- As `shown_events`, for `export --run`, with the last event of those $runs.
select seqs, agent, name, epoch_millis(ts) as ms
from (select string_agg(first_seq, ',') as seqs, max(last_seq) as seq from _runs where run_id in (select unnest($runs::varchar[])))
join _events using (seq)
