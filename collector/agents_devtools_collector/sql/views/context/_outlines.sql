-- One row per model call that is large enough for a cache, with the keys that find its neighbours.
--
-- @context
-- @per subject
-- @reads span:start span:delta span:update span:end span:seen
with calls as (
    from _native_spans
    where first_seq >= getvariable('oldest_seq') and _key in (select _key from changed)
        and kind = 'llm' and input_tokens >= 512
)

from _outlined('calls')
