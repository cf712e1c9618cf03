-- The latest time in the agents' events up to a seq.
select epoch_millis(max(ts)) as ms from _events where seq <= $until and agent is not null
