select distinct sender from _events where sender is not null and isolate is not true and seq <= $until
