-- A model call stopped because it reached its length limit.
--
-- title: A model's output was cut short
-- severity: warning
-- advice: Raise the limit on output tokens, or ask for less. Do not parse or show such output as
--   if it were complete.
--
-- @per run
select
    instance, run_id,
    coalesce(model, name, '') as group_key,
    concat(
        'The model ', quoted(model) || ' ', 'stopped at its length limit',
        case when output_tokens is not null then ', after ' || counted(output_tokens, 'token') end,
        '.'
    ) as summary,
    [last_seq] as evidence
from _native_spans
where kind = 'llm'
    -- Searching the text first spares parsing most of it.
    and case when regexp_matches(attributes::varchar, '(?i)"(length|max_tokens|max_output_tokens)"')
        then is_cut_short(attributes ->> 'finish_reason')
    end
