-- Whether there is any work for the rules to check.
select exists (from _runs) or exists (from schedules) or exists (from incidents) or exists (from connections) as has_activity
