-- A page of runs. Sorted by time, those of a conversation stay together, at the place of its latest.
with matching as materialized (
    select
        first_seq,
        if(conversation_id is null or $sort in ('duration', 'tokens', 'cost', 'errors'), first_seq::ubigint, hash(conversation_id)) as group_key,
        case $sort
            when 'duration' then duration_ms
            when 'tokens' then coalesce(input_tokens + output_tokens, input_tokens, output_tokens)
            when 'cost' then cost_usd
            when 'errors' then errors
            else epoch_millis(started_at)
        end as weight
    from _runs as runs
    where _work_outlasts_clear(runs, $after) and ($instance is null or instance = $instance)
        and ($status is null or status = $status)
        and ($search is null or _mentions_run(run_id, conversation_id, instance, name, input, output, error, cause, "commit", "user", $search))
),

-- Only the groups of the top `$limit + $skip` runs can reach this page.
top as (
    select list(group_key order by weight desc nulls last, first_seq desc) as group_keys
    from (from matching order by weight desc nulls last, first_seq desc limit $limit + $skip)
),

places as (
    select unnest(list_distinct(group_keys)) as group_key, list_position(group_keys, group_key) as place
    from top
),

page as materialized (
    select first_seq, weight, place, (select count(*) from matching) as total
    from matching
    join places using (group_key)
    order by place, weight desc nulls last, first_seq desc
    limit $limit offset $skip
),

-- The first run of each process. It is a restart if the earlier ones had all gone quiet.
processes as (
    select
        min(first_seq) as first_seq,
        min(first_seq) > max(max(first_seq)) over earlier as is_restart,
        nullif(min("commit"), coalesce(lag(min("commit") ignore nulls) over earlier, min("commit"))) as new_commit
    from _reported_runs
    where sender is not null
    group by instance, sender
    window earlier as (partition by instance order by min(first_seq) rows between unbounded preceding and 1 preceding)
)

select
    first_seq, run_id, conversation_id, instance, name, status, started_at, ended_at, duration_ms,
    input_tokens, output_tokens, cost_usd, errors, total, inferred, edited, "user", is_restart, new_commit,
    estimated_input_tokens + estimated_output_tokens as estimated_tokens, estimated_cost_usd,
    lacks_tokens(runs) as are_tokens_partial,
    lacks_cost(runs) as is_cost_partial,
    left(input, 200) as input,
    left(coalesce(cause, error), 200) as error
from _runs as runs
join page using (first_seq)
left join processes using (first_seq)
order by place, weight desc nulls last, first_seq desc
