-- Ten or more sockets of one instance opened within 30 seconds, and each closed within five.
--
-- title: A client keeps reconnecting
-- severity: warning
-- advice: Find out why the sockets close, from their codes and reasons, and make the client wait
--   longer after each try. A front end that opens its socket on every render does this too.
--
-- @reads connect disconnect
-- @needs _sockets offset 9
with brief as materialized (
    select
        instance, opened_at, first_seq,
        count(*) over (
            partition by instance order by opened_at
            range between interval 30 seconds preceding and current row
        ) as recent
    from _sockets
    where millis_between(opened_at, closed_at) <= 5000 and is_timed(opened_at)
),

peaks as (
    select instance, arg_max(opened_at, (recent, opened_at)) as peak
    from brief
    where recent >= 10
    group by instance
)

select
    instance,
    '' as group_key,
    concat(
        counted(count(*), 'socket'), ' opened within ',
        format_duration(millis_between(min(opened_at), max(opened_at))), ', and each closed within 5 s.'
    ) as summary,
    max(first_seq, 20) as evidence
from brief
join peaks using (instance)
where opened_at between peak - interval 30 seconds and peak
group by instance
