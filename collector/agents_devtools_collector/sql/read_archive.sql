-- Write the selected events of some archive files as a recording, in the order of their arrival.
copy (
    with selected as materialized (
        select
            * exclude (pieces), row_number() over () as place,
            case when pieces is not null then 0 end as packed_bytes
        from (
            from read_parquet($files::varchar[], hive_partitioning = false, union_by_name = true)
            union all by name
            -- Archives in the first layout lack these columns.
            select null::boolean as isolate, null::varchar[] as pieces where false
        )
        where ($since is null or ts >= at_millis($since::double))
            and ($until is null or ts < at_millis($until::double))
            and (
                len($agents::varchar[]) = 0 or agent is null
                or is_among(agent, $agents::varchar[]) or is_among(instance, $agents::varchar[])
            )
    ),

    -- A client that missed one collector's reply may have sent the batch to another.
    repeats as (
        select place
        from selected
        where sender in (select sender from selected group by sender having count(distinct collector) > 1)
            and counter is not null
        qualify row_number() over (partition by sender, counter order by received_at, collector) > 1
    )

    select _line(selected)
    from selected
    where place not in (from repeats)
    order by coalesce(received_at, ts), collector, seq
) to $target (format csv, header false, quote '', escape '')
