-- Runs, newest first, with texts of $longest characters. A filter that is NULL lets all pass.
select
    run_id, conversation_id, instance, name, "user", status,
    _left(coalesce(cause, error), $longest::bigint) as error,
    _left(input, $longest::bigint) as input,
    _left(output, $longest::bigint) as output,
    case when is_timed(started_at) then started_at end as started_at,
    duration_ms, input_tokens, output_tokens, cost_usd,
    lacks_tokens(runs) as are_tokens_partial,
    lacks_cost(runs) as is_cost_partial,
    incomplete, nullif(edited, false) as edited,
    spans, first_seq,
    count(*) over () as total
from _runs as runs
where ($run is null or run_id = $run) and ($status is null or status = $status)
    and ($instance is null or instance = $instance)
    and ($search is null or _text_mentions(concat_ws(chr(1), name, input, output, error, cause, "user"), $search))
order by coalesce($troubled_first and status = 'ok', false), runs.started_at desc, first_seq desc
limit $limit offset coalesce($skip, 0)
