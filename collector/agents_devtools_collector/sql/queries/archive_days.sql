-- For each day in a range of seqs, what goes into the name of its archive file.
select
    ts::date as day,
    [min(seq), max(seq)] as seqs,
    [epoch_ms(min(ts)), epoch_ms(max(ts))] as milliseconds,
    list(distinct agent) as agents
from _events
where seq > $after and seq <= $until
group by day
