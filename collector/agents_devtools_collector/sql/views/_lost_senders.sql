-- One row per process that went away with work still open, and has not been heard from since.
--
-- @per subject
-- @reads devtools:client:lost devtools:client:back
select _key, subject as sender, max(seq) as lost_seq, arg_max(ts, seq) as lost_at
from changed
group by _key, subject
having arg_max(type, seq) = 'devtools:client:lost'
