-- As `shown_events`, for the flags of `export`: the events of a period and of some agents.
select string_agg(seq, ',') as seqs
from _events
where ($since is null or epoch_millis(ts) >= $since::double) and ($before is null or epoch_millis(ts) < $before::double)
    and (len($agents::varchar[]) = 0 or is_among(agent, $agents::varchar[]) or is_among(agent || '/' || name, $agents::varchar[]))
