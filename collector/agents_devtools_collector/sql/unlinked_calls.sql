-- The earliest calls of `_calls` that have yet to be linked.
select first_seq, run_id from _calls
where not is_linked and instance in (select instance from _calls group by instance, run_id having count(*) > 1 or bool_or(is_worth_linking))
order by started_at, first_seq
limit 5000
