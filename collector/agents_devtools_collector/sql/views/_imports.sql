-- What each kind of imported file leaves out.
select source, list_sort(list_distinct(flatten(list(lacks)))) as lacks
from (select unnest(from_json(payload, '{"source": "VARCHAR", "lacks": ["VARCHAR"]}')) from _events where type = 'devtools:imported')
where source is not null
group by source
order by source
limit 5
