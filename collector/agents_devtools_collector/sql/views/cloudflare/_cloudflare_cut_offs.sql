-- One row per span that a Cloudflare agent left open, such as a model call whose stream stalled.
-- If its own end does come, that counts instead.
--
-- @into _cut_offs
select first_seq, spans.run_id, kind, min(ending) as cut_off
from _native_spans as spans
join _cloudflare_endings as endings using (instance)
where status = 'running' and coalesce(endings.run_id = spans.run_id, started_at <= begun_by)
group by all
