-- A run called the same tool with the same arguments four or more times and got the same result
-- (only the last ten results are compared), with only other repeated calls in between. Running a
-- check after each of several edits therefore does not count, unless the check fails in the same
-- way six times. Calls that were not recorded in full are ignored.
--
-- title: A tool is called in a loop
-- severity: warning
-- advice: The model is not getting what it needs from the result. Make the tool say plainly that
--   there is nothing more, or what to change, and limit the steps of a run.
--
-- @per run
-- @needs _tool_calls group by run_id, name having count(*) >= 4
with busy as (
    from _tool_calls semi join (
        select run_id, name from _tool_calls
        group by run_id, name
        having count(*) >= 3
        qualify max(count(*)) over (partition by run_id) >= 4
    ) using (run_id, name)
),

-- Results may be large, so they are read only where the arguments repeat.
repeated as materialized (
    select busy.*, input, output, _digest(_comparable(input)) as arguments
    from busy
    join _native_spans using (first_seq)
    -- With a plain `and`, DuckDB would search the input of every span before the join.
    where if(busy.status in ('running', 'waiting'), false, is_whole(_comparable(input)))
    qualify count(*) over (partition by busy.run_id, busy.name, arguments) >= 3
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
),

-- Three is enough here, since a cycle of several calls may stop part of the way round.
routine as materialized (
    select *, count(*) over same as times, times = all_calls as never_changed
    from unchanged
    window same as (partition by run_id, name, arguments)
    qualify times >= if(never_changed, 3, 10)
),

-- Any other call may have changed what the next repeat would find, so it begins a new stretch.
stretches as (
    select first_seq, count(*) filter (first_seq not in (select first_seq from routine))
        over (partition by run_id order by started_at, first_seq) as stretch
    from _tool_calls
    where run_id in (select run_id from routine)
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
from routine
join stretches using (first_seq)
group by instance, run_id, name, arguments, if(status = 'error' and times >= 6, null, stretch)
having count(*) >= if(bool_and(never_changed), 4, 10)
