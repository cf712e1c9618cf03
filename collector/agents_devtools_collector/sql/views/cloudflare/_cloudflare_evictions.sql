-- One row per sign that an instance lost the sockets which it had opened by `started_at`.
--
-- @into _evictions
select instance, started_at, min(coalesce(ended_at, started_at)) as noticed_at
from _cloudflare_work
where was_evicted
group by all
