-- One row per sender that is not known to be alive. Every view takes a sender's life from here.
--
-- Its `fate` is `ended` (it said so as it exited), `lost` (its connection closed) or `unheard` (it
-- has not come back since the collector restarted). The last two hold until it is heard again.
--
-- @per subject
-- @reads devtools:client:ended devtools:client:lost devtools:client:unheard devtools:client:back
select
    _key, subject as sender,
    if(bool_or(type = 'devtools:client:ended'), 'ended', arg_max(type[17:], seq)) as fate,
    if(fate = 'unheard', 'The process has not been heard from', 'The process ended first')
        as why_gone,
    max(seq) as gone_seq,
    arg_max(ts, seq) as gone_at
from changed
group by _key, subject
having fate <> 'back'
