-- `_found`, with the key of each row's run and the time of its last evidence.
create temp table _occurrences as
select found.*, hash(run_id) as _key, ts as last_at
from (select *, coalesce(list_max(evidence), 0) as last_seq from _found) as found
left join (
    select seq, ts from _events where seq in (select list_max(evidence) from _found) and is_timed(ts)
) on seq = last_seq
