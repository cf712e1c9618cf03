-- The events that pass the filters of the stream, of `tail` and of an export. NULL means any.
create or replace macro _filtered(wanted_instance, wanted_channels, errors_only, search, after_seq) as table
select *
from _events
where seq > coalesce(after_seq::bigint, 0)
    and (wanted_instance is null or instance = wanted_instance::varchar)
    and (wanted_channels is null or list_contains(wanted_channels::varchar[], channel))
    and (errors_only is not true or level = 'error')
    and (search is null or _event_mentions(payload, packed_bytes, type, instance, search));

-- Clear, at `after_seq`, hides only what had ended by then. Work that was cut off has no event of
-- its own for that, so `cut_at` is the time of the event that ended it, such as its process's loss.
create or replace macro _outlasts_clear(last_seq, is_open, cut_at, after_seq) as
    after_seq is null or last_seq > after_seq::bigint or is_open
        or cut_at in (select ts from _events where seq > after_seq::bigint and not is_of_span);

-- For a span, a run or an incident. One that waits for a person has ended, unlike one at a breakpoint.
create or replace macro _work_outlasts_clear(work, after_seq) as _outlasts_clear(
    work.last_seq,
    work.status in ('running', 'active', 'waiting') and work.ended_at is null,
    case when work.duration_ms is null then work.ended_at end,
    after_seq
);

-- Whether a span outlasts the Clear, or another of its run does, so that the run stays whole.
-- `query` spares the planner the view unless there is a Clear. The caller must name `_spans` too.
create or replace macro _span_outlasts_clear(span, after_seq) as
    after_seq is null or span.last_seq > after_seq::bigint or coalesce(span.run_id, span.first_seq::varchar) in (
        from query(if(after_seq is null, 'select null::varchar where false', format(
            'select coalesce(run_id, first_seq::varchar) from _spans where _work_outlasts_clear(_spans, {})',
            after_seq::bigint
        )))
    );

create or replace macro _schedule_outlasts_clear(job, after_seq) as _outlasts_clear(
    job.last_seq,
    job.status in ('pending', 'running', 'retrying') or job.running > 0 or (job.recurs and job.stop_reason is null),
    job.stopped_at,
    after_seq
) or (not job.confirmed and job.last_seq in (
    -- Cloudflare's job ends in two seconds of silence, which may have passed only since the Clear.
    select seq
    from (select seq, ts, instance_key from _events where is_among(type, ['queue:create', 'queue:retry', 'schedule:retry']))
    join (select instance_key, max(ts) as active_at from _events where seq <= after_seq::bigint group by instance_key)
        using (instance_key)
    where millis_between(ts, active_at) < 2000
));

create or replace macro _connection_outlasts_clear(socket, after_seq) as
    _outlasts_clear(socket.last_seq, socket.status = 'open', socket.lost_at, after_seq)
        or (socket.status = 'unknown' and socket.instance in (
            select instance from _events where seq > after_seq::bigint and type = 'destroy'
        ));
