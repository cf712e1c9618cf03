-- One day's events among those of a range of seqs, as a file of the archive. Its columns are
-- public: see docs/fleet.md.
copy (
    select
        $collector::varchar as collector,
        seq, ts, received_at, channel, type, agent, name, instance,
        level::varchar as level,
        _unabridged(payload) as payload,
        subject, run_id, sender, counter,
        kind, model, input_tokens, output_tokens, cached_tokens, cost_usd,
        _unabridged(original_line) as original_line, isolate,
        case when _has_references(_events) then coalesce(blobs, []) end as pieces
    from _events
    -- Other engines have no price list, so each `span:end` row gets its usage and cost from the views.
    left join (
        select
            span_id as subject, run_id, 'span:end' as type,
            kind, model, input_tokens, output_tokens, cached_tokens, cost_usd
        from _native_spans
    ) using (subject, run_id, type)
    left join (
        select seq, list(blob order by place) as blobs
        from read_ndjson(
            $blobs, columns = {seq: 'bigint', place: 'bigint', blob: 'varchar'},
            maximum_object_size = $longest, hive_partitioning = false
        )
        group by seq
    ) using (seq)
    where seq > $after and seq <= $until and ts::date = $day
    order by seq
) to $target (format parquet, compression zstd, compression_level 1)
