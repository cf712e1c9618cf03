-- When each instance was first and last heard.
select
    instance_key, min(ts) as first_at, max(ts) as active_at,
    arg_max(seq, moment(ts, seq)) as active_seq
from _events
where seq <= getvariable('last_seq')
group by instance_key
