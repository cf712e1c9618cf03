-- The whole answers of some runs.
select run_id, _whole_text(output) as answer from _runs where run_id in (select unnest($runs::varchar[]))
