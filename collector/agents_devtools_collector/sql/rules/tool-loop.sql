-- One run called the same tool with the same arguments four times or more, and the result never
-- changed, or not in the last ten calls. Calls that were not recorded whole are not compared.
--
-- title: A tool is called in a loop
-- severity: warning
-- advice: The model is not getting what it needs from the result. Make the tool say plainly that
--   there is nothing more, or what to change, and limit the steps of a run.
with busy as (
    from _tool_calls semi join (
        select run_id, name from _tool_calls group by all having count(*) >= 4
    ) using (run_id, name)
),

-- Results may be large, so they are read only where the arguments repeat.
repeated as materialized (
    select busy.*, input, output, _digest(_comparable(input)) as arguments
    from busy
    join _native_spans using (first_seq)
    -- With a plain `and`, DuckDB would search the input of every span before the join.
    where if(busy.status in ('running', 'waiting'), false, is_whole(_comparable(input)))
    qualify count(*) over (partition by busy.run_id, busy.name, arguments) >= 4
),

calls as materialized (
    select
        * exclude (input, output), _head(input, 301) as shown,
        output is not null or error is not null as has_result,
        hash(_digest(_comparable(output)), error) as result
    from repeated
    where output is null or is_whole(_comparable(output))
),

-- The calls since the result last changed.
unchanged as (
    select *, count(*) over same as all_calls
    from (select *, arg_max(result, first_seq) over (partition by run_id, name, arguments) as latest from calls)
    window same as (partition by run_id, name, arguments)
    qualify first_seq > coalesce(max(first_seq) filter (result <> latest) over same, 0)
)

select
    instance, run_id,
    name as group_key,
    concat(
        'The tool ', quoted(name), ' was called ', count(*), ' times with the same arguments',
        if(bool_or(has_result), ' and the same result: ', ': '), clipped(arg_min(shown, first_seq))
    ) as summary,
    max(first_seq, 20) as evidence,
    case when count(duration_ms) > 1
        then sum(duration_ms) - arg_min(duration_ms, first_seq) end as wasted_ms
from unchanged
group by instance, run_id, name, arguments
having count(*) >= if(count(*) = max(all_calls), 4, 10)
