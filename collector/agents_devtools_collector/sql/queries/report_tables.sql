-- The report's recovery chains, schedules and connections: $limit of each, the troubled first.
select
    (select coalesce(list(one order by place), []) from (
        select
            instance, status, attempts, max_attempts, duration_ms, left(reason, 500) as reason,
            left(partial_text, 500) as partial_text,
            list_transform(steps[:30], lambda step: step.step) as steps,
            len(steps) as step_count,
            count(*) over () as total,
            row_number() over (order by status = 'completed', first_seq) as place
        from incidents qualify place <= $limit
    ) as one) as incidents,
    (select coalesce(list(one order by place), []) from (
        select
            instance, schedule_id, callback, runs, retries, skips,
            case
                when status <> 'executed' then status
                when stop_reason is not null then 'stopped'
                else if(confirmed, status, 'no error since')
            end as status,
            coalesce(interval_ms, observed_interval_ms) as interval_ms,
            left(last_error, 500) as last_error,
            count(*) over () as total,
            row_number() over (order by schedules.status not in ('failed', 'interrupted'), first_seq) as place
        from schedules qualify place <= $limit
    ) as one) as schedules,
    (select coalesce(list(one order by place), []) from (
        select
            instance, connection_id, status, abnormal, close_code, duration_ms,
            left(reason, 500) as reason,
            count(*) over () as total,
            row_number() over (order by not (abnormal or status = 'lost'), first_seq) as place
        from connections qualify place <= $limit
    ) as one) as connections
