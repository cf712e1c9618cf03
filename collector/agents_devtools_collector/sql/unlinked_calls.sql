-- The earliest calls of `_calls` that have yet to be linked. A call's scope is its conversation, or else its run.
with chosen as materialized (
    select first_seq, run_id from _calls
    where not is_linked and instance in (select instance from _calls group by instance, run_id having count(*) > 1 or bool_or(is_worth_linking))
    order by started_at, first_seq
    limit 5000
),

conversations as (
    select run_id, min(conversation_id) as scope from _native_spans semi join chosen using (run_id) group by run_id
)

select first_seq, to_json({'call': _call(span), 'scope': coalesce(scope, span.run_id)})::varchar
from (from _native_spans semi join chosen using (first_seq)) as span
join conversations using (run_id)
order by started_at, first_seq
