-- `cache_breaks`, and the calls that a cache marker would have made cheaper, as `unmarked`.
with candidates as materialized (
    from _outlines
    where instance in (select instance from _outlines where outline.reports_cache or outline.is_suspect)
),

suspects as materialized (
    select first_seq, previous_seq, is_loose
    from _with_previous('candidates')
    where outline.is_suspect or (outline.reports_cache and previous_cacheable - coalesce(cached_tokens, 0) >= 64)
),

judged as materialized (
    select
        span.span_id, span.run_id, earlier.span_id as previous_span_id, span.instance, span.last_seq,
        from_json(_context('miss', {'call': _call(span), 'earlier': _call(earlier), 'is_loose': is_loose}), '{
            "reason": "VARCHAR", "cause": "VARCHAR", "text_before": "VARCHAR", "text_after": "VARCHAR",
            "missed_tokens": "BIGINT", "wasted_usd": "DOUBLE", "is_compaction": "BOOLEAN"
        }') as miss
    from suspects
    join _native_spans as span using (first_seq)
    left join (from _native_spans semi join suspects on _native_spans.first_seq = previous_seq) as earlier
        on earlier.first_seq = previous_seq
)

select * exclude (miss), unnest(miss) from judged where miss.reason is not null
