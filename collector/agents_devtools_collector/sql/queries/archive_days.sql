-- What the name of each day's file tells of a range of seqs.
select
    ts::date as day,
    [min(seq), max(seq)] as seqs,
    [epoch_ms(min(ts)), epoch_ms(max(ts))] as milliseconds,
    list(distinct agent) as agents
from _events
where seq > $after and seq <= $until
group by day
