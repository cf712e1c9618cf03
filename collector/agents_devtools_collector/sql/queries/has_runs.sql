-- From the events alone, so that the page need not wait for a view to choose its first tab.
select exists (from _events where seq > coalesce($after, 0) and is_of_a_run(type)) as has_runs
