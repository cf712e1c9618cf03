-- In one instance, the prompt cache broke three times for one cause, such as expiry, or twice for
-- a clock or the order of tools, and at least 1,000 tokens were paid for again. Or a long,
-- stable prefix went to Anthropic four times with no cache marker. A compaction, a handoff to another
-- agent and a miss with no known cause do not count.
--
-- title: The prompt cache keeps missing
-- severity: warning
-- advice: A cache holds only the unchanged start of a prompt. Keep the model, the tools, the
--   system prompt and earlier messages the same, and put what changes last.
--
-- @needs _calls where miss is not null
with breaks as (
    select
        *,
        concat_ws(':', reason, nullif(cause, '')) as group_key,
        count(*) over same as times,
        sum(missed_tokens) over same as tokens,
        count(*) over same_run as run_times,
        sum(missed_tokens) over same_run as run_tokens
    from _cache_misses
    where not is_compaction and reason <> 'unknown' and cause <> 'handoff'
    window same as (partition by instance, reason, cause), same_run as (partition by instance, reason, cause, run_id)
),

wording (key, what, advice) as (values
    ('system:clock', 'a time or an id in the system prompt changes',
        'Move the time or id out of the system prompt, into the newest message.'),
    ('system', 'the system prompt changes',
        'Keep the system prompt the same. Move the text that changes into the newest message.'),
    ('tools:order', 'the order of the tools changes',
        'Send the tools in a fixed order, such as sorted by name.'),
    ('tools:choice', 'the set of tools changes',
        'Offer the same tools in every call. Refuse a call to one that is not allowed, or name the allowed ones in the newest message.'),
    ('tools', 'a tool''s definition changes',
        'Keep each definition the same. Move the text that changes into the newest message.'),
    ('messages:trimmed', 'old messages are dropped',
        'Dropping a few messages with each call loses the cache each time. Drop many at once, and seldom.'),
    ('messages:last', 'the message at the end of the cached prefix changes',
        'Move the cache marker to before the text that changes.'),
    ('messages:clock', 'a time or an id in an earlier message changes',
        'Leave earlier messages as they were sent. Move the time or id into the newest message.'),
    ('messages', 'an earlier message changes',
        'Leave earlier messages as they were sent, and add what is new at the end. Shorten old ones many at once, and seldom.'),
    ('model', 'the model changes',
        'Each model has its own cache. Keep one model for a conversation, and give side jobs a short prompt of their own.'),
    ('settings', 'a setting changes', 'Keep this setting the same throughout a conversation.'),
    ('expired', 'the cache expires between calls',
        'Ask for a longer lifetime, such as "ttl": "1h" in Anthropic''s cache_control, or shorten the pauses.'),
    ('unmarked', 'the requests have no cache marker',
        'Anthropic caches only what is marked. Add "cache_control": {"type": "ephemeral"} to the request, or to the last block that stays the same; on Bedrock''s Converse API, a cachePoint.')
),

worded as (
    select
        breaks.*,
        concat(
            ' were sent again at the full price, because ', coalesce(exact.what, general.what),
            case
                when text_before is null then '.'
                when text_before = '' then ': "' || text_after || '" was added.'
                when text_after = '' then ': "' || text_before || '" was taken out.'
                else ': "' || text_before || '" became "' || text_after || '".'
            end
        ) as why,
        coalesce(exact.advice, general.advice) as advice
    from breaks
    left join wording as exact on exact.key = group_key
    left join wording as general on general.key = reason
)

select
    instance, run_id, group_key,
    concat(format('{:,} tokens in ', tokens::bigint), counted(times, 'call'), why) as summary,
    concat(format('In this run, {:,} tokens in ', run_tokens::bigint), counted(run_times, 'call'), why) as run_summary,
    advice,
    [last_seq] as evidence,
    missed_tokens as wasted_tokens,
    wasted_usd
from worded
where times >= if(cause in ('clock', 'order'), 2, 3) and tokens >= 1000
