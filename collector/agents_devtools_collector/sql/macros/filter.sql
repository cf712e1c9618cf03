-- The events that pass the filters of the stream, of `tail` and of an export. NULL means any.
create or replace macro _filtered(wanted_instance, wanted_channels, errors_only, search, after_seq) as table
select *
from _events
where seq > coalesce(after_seq::bigint, 0)
    and (wanted_instance is null or instance = wanted_instance::varchar)
    and (wanted_channels is null or list_contains(wanted_channels::varchar[], channel))
    and (errors_only is not true or level = 'error')
    and (search is null or _event_mentions(payload, packed_bytes, type, instance, search));
