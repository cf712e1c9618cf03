-- One row per sender that is not known to be alive. Other views ask only this one.
--
-- Its `fate` is `ended` (it said so as it exited), `lost` (its connection closed) or `unheard` (it
-- has not come back since the collector restarted). The last two hold until it is heard again.
-- It is `unsent` while its last events are missing, and how its open work ended is then unknown.
--
-- @per subject
-- @reads devtools:client:ended devtools:client:lost devtools:client:unheard devtools:client:back
-- @reads devtools:client:unsent
select
    _key, subject as sender,
    case
        when arg_max(try_cast(payload ->> 'count' as bigint), seq) filter (type = 'devtools:client:unsent') > 0 then 'unsent'
        when bool_or(type = 'devtools:client:ended') then 'ended'
        else arg_max(type[17:], seq) filter (type <> 'devtools:client:unsent')
    end as fate,
    if(fate = 'unsent', 'unknown', 'interrupted') as gone_status,
    case fate
        when 'unsent' then 'The last events of its process are missing'
        when 'unheard' then 'The process has not been heard from'
        else 'The process ended first'
    end as why_gone,
    max(seq) as gone_seq,
    arg_max(ts, seq) as gone_at
from changed
group by _key, subject
having fate <> 'back'
