-- The events that were taken out of `_events` because their file changed. A row's `seq` is the moment
-- of its removal, so `_changes` tells which keys any range of seqs has touched.
create table _removed as
select seq, type, instance, run_id, subject_key, run_key, instance_key from _events limit 0;

create view _changes as
select seq, type, instance, run_id, subject_key, run_key, instance_key from _events
union all
from _removed;
