-- For each row of `given`, which holds whole runs of `_spans`:
--
-- self_ms: Its time less what its children cover, if it has any.
-- retry: How many calls with its name and input failed, one after the other, just before it.
-- is_critical: Whether the run waited for it.
create macro _timing(given) as table
with recursive steps as materialized (
    select
        first_seq, run_id, span_id, parent_id, kind, name, status, duration_ms, hash(input::varchar) as asked,
        epoch_us(started_at) as began, coalesce(epoch_us(ended_at), 9000000000000000000) as ended
    from query_table(given)
),

-- A parent is the first span of its run with that id.
children as materialized (
    select
        child.*, parent.first_seq as parent_seq, parent.began as parent_began, parent.ended as parent_ended,
        max(child.ended) over (
            partition by parent.first_seq order by child.began, child.first_seq rows between unbounded preceding and 1 preceding
        ) as reached
    from steps as child
    join (from steps qualify first_seq = min(first_seq) over (partition by run_id, span_id)) as parent
        on parent.run_id = child.run_id and parent.span_id = child.parent_id and parent.first_seq <> child.first_seq
),

covered as (
    select
        parent_seq as first_seq,
        sum(greatest(least(ended, parent_ended) - greatest(began, reached, parent_began), 0)) / 1000 as covered_ms
    from children
    group by parent_seq
),

-- Siblings that overlap by more than a millisecond.
groups as (
    select list({'began': began, 'ended': ended, 'waited_for': [first_seq]} order by ended desc, began desc) as members
    from (
        select *, count(*) filter (reached is null or reached - 1000 <= began) over (
            partition by parent_seq order by began, first_seq
        ) as group_number
        from children
    )
    group by parent_seq, group_number
    having count(*) > 1
),

-- The siblings that nobody waited for. The critical path goes back from a group's end, and each time
-- takes the sibling that finished last before the path begins.
aside (first_seq) as (
    select unnest([one.waited_for[1] for one in members]) from groups
    except
    select unnest(list_reduce(members, lambda path, one: if(one.ended - 1000 <= path.began,
        {'began': one.began, 'ended': one.ended, 'waited_for': path.waited_for || one.waited_for}, path
    )).waited_for) from groups
),

beneath (first_seq) as (
    from aside union select children.first_seq from children join beneath on parent_seq = beneath.first_seq
),

tries as (
    select first_seq, row_number() over (partition by run_id, kind, name, asked, chain order by began, first_seq) - 1 as retry
    from (
        select *, count(*) filter (not is_retry) over (partition by run_id, kind, name, asked order by began, first_seq) as chain
        from (
            select *, coalesce(lag(status) over same in ('error', 'interrupted') and lag(ended) over same - 1000 <= began, false) as is_retry
            from steps
            where run_id in (select run_id from steps where status in ('error', 'interrupted'))
            window same as (partition by run_id, kind, name, asked order by began, first_seq)
        )
    )
)

select
    first_seq,
    case when duration_ms is not null and covered_ms is not null then round(greatest(duration_ms - covered_ms, 0), 3) end as self_ms,
    nullif(retry, 0) as retry,
    first_seq not in (from beneath) as is_critical
from steps
left join covered using (first_seq)
left join tries using (first_seq);
