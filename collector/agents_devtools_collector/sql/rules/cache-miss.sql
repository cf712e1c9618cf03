-- The prompt cache missed three times for the same reason in one instance, and at least 1,000
-- tokens were paid for again. Two misses are enough if a clock or the order of tools caused them.
-- Misses with no known reason count once they reach 10,000 tokens and a fifth of that model's
-- input. The rule also fires when a long, unchanged prefix goes to Anthropic four times without a
-- cache marker. Compacting the history, or handing over to another agent, does not count.
--
-- title: The prompt cache keeps missing
-- severity: warning
-- advice: A cache holds only the unchanged start of a prompt. Keep the model, the tools, the
--   system prompt and earlier messages the same, and put what changes last.
--
-- @needs _calls where miss is not null
with unexplained as (
    -- Caches lose a prefix now and then, so a few such breaks among many hits are ordinary.
    select unnest(list(first_seq) filter (missed_tokens > 0)) as first_seq
    from _native_spans
    left join (select first_seq, missed_tokens from _cache_misses where reason = 'unknown') using (first_seq)
    where kind = 'llm' and instance in (select instance from _cache_misses where reason = 'unknown')
    group by instance, model
    having sum(missed_tokens) >= greatest(10000, sum(input_tokens) / 5)
),

breaks as (
    select
        *,
        concat_ws(':', reason, nullif(cause, '')) as group_key,
        count(*) over same as times,
        sum(missed_tokens) over same as tokens,
        count(*) over same_run as run_times,
        sum(missed_tokens) over same_run as run_tokens
    from _cache_misses
    where not is_compaction and cause <> 'handoff' and (reason <> 'unknown' or first_seq in (from unexplained))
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
        'Shorten the pauses, or ask for a longer lifetime if the model has one: "ttl": "1h" in Anthropic''s cache_control, or OpenAI''s prompt_cache_retention or prompt_cache_options.'),
    ('lookback', 'a turn adds more blocks than a cache marker looks back over',
        'Anthropic looks for a cached prefix only in the 20 blocks that end at a marker. Keep a second marker on the block where the previous request ended.'),
    ('unknown', 'the cache misses for no reason that the recording shows',
        'Check whether a gateway changes the requests, or spreads them over accounts or regions. With OpenAI, give a conversation one prompt_cache_key. Cache diagnostics make Anthropic and OpenAI name the reason.'),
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
