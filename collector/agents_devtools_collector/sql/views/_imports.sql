-- What each kind of imported file leaves out. Each log has such a note, and equal ones have one key.
with notes as materialized (select min(seq) as seq from _events where type = 'devtools:imported' group by subject_key)

select source, list_sort(list_distinct(flatten(list(lacks)))) as lacks
from (select unnest(from_json(payload, '{"source": "VARCHAR", "lacks": ["VARCHAR"]}')) from _events semi join notes using (seq))
where source is not null
group by source
order by source
limit 5
