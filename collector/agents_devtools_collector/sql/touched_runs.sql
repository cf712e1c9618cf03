-- The runs that may have changed since a seq. A span that was moved has no event of its new run.
create temp table _touched_by_run as
select run_key as _key from _changes where seq > $after and run_key is not null
union
select run_key from _native_spans where last_seq > $after
union
select _key from (from _signs except from _kept_signs)
union
select _key from (from _kept_signs except from _signs)
