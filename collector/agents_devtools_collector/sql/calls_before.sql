-- The linked calls that came just before those of their instances which have yet to be linked.
select first_seq, run_id from _calls
join (select instance, min(started_at) as since from _calls where not is_linked group by instance) using (instance)
where is_linked and started_at <= since
order by started_at desc, first_seq desc
limit 500
