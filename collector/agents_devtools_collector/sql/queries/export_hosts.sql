-- The ids of Cloudflare's fibers, tasks and chat turns, which are runs even with no span of ours.
select run_id from _cloudflare_spans where kind <> 'step' order by first_seq
