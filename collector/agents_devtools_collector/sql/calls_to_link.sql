-- What the linker needs of the calls in `_chosen`. A call's scope is its conversation, or else its run.
with conversations as (
    select run_id, min(conversation_id) as scope from _native_spans semi join _chosen using (run_id) group by run_id
)

select first_seq, to_json({'call': _call(span), 'scope': coalesce(scope, span.run_id)})::varchar
from (from _native_spans semi join _chosen using (first_seq)) as span
join conversations using (run_id)
order by started_at, first_seq
