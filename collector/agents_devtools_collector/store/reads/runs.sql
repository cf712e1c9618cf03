-- A page of runs. A conversation stays together, and takes the place of its foremost run.
with matching as (
    select
        first_seq,
        coalesce(conversation_id, first_seq::varchar) as story,
        case $sort
            when 'duration' then duration_ms
            when 'tokens' then input_tokens + coalesce(output_tokens, 0)
            when 'cost' then cost_usd
            when 'errors' then errors
            else epoch_millis(started_at)
        end as weight
    from runs
    where last_seq > coalesce($after, 0)
        and ($instance is null or instance = $instance)
        and ($status is null or status = $status)
        and ($search is null or mentions(
            concat_ws(' ', run_id, conversation_id, name, input, output, error), $search
        ))
),

page as materialized (
    select *, max(weight) over (partition by story) as story_weight, count(*) over () as total
    from matching
    order by story_weight desc nulls last, story, weight desc nulls last, first_seq desc
    limit $limit offset $skip
)

select
    first_seq, run_id, conversation_id, instance, name, status, started_at, duration_ms,
    input_tokens, output_tokens, cost_usd, unpriced + unreported > 0 as is_partial, errors, total,
    left(input, 200) as input,
    left(coalesce(cause, error), 200) as error
from runs
join page using (first_seq)
order by story_weight desc nulls last, story, weight desc nulls last, first_seq desc
