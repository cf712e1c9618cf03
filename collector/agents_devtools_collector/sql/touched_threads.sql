-- The touched runs, and the others of each thread that one of them is in, or has left.
create temp table _touched_by_thread as
from _touched_by_run
union
select _key from _kept_threads
where thread in (
    select thread from (from _new_threads union all from _kept_threads) semi join _touched_by_run using (_key)
)
