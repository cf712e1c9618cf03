-- Whether there is anything to judge.
select exists (from _runs) or exists (from schedules) or exists (from incidents) or exists (from connections) as has_activity
