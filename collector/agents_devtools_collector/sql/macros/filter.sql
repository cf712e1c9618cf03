-- The events that pass the filters of the stream, of `tail` and of an export. NULL means any.
create or replace macro _filtered(wanted_instance, wanted_channels, errors_only, search, after_seq) as table
select *
from _events
where seq > coalesce(after_seq::bigint, 0)
    and (wanted_instance is null or instance = wanted_instance::varchar)
    and (wanted_channels is null or list_contains(wanted_channels::varchar[], channel))
    and (errors_only is not true or level = 'error')
    and (
        search is null
        or _payload_mentions(payload, packed_bytes, (to_json(search::varchar)::varchar)[2:-2])
        or (regexp_matches(search::varchar, '[:,{"\\]') and regexp_matches(
            if(packed_bytes is null, payload::varchar, _head(payload, 320)), as_shown_in_a_row(search::varchar)))
        or mentions(type, search::varchar)
        or names_instance(instance, search::varchar)
    );
