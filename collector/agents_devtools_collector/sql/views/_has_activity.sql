-- Whether there is any work for the rules to check.
select exists (from _reported_runs) or exists (from _schedules) or exists (from _incidents) or exists (from _sockets) as has_activity
