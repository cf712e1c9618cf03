"""What a link between two calls means for their runs, and for the tools that ran between them."""

from collections.abc import Mapping

from msgspec import Raw
from msgspec.structs import replace

from agents_devtools_collector.conversation.link import Link
from agents_devtools_collector.conversation.messages import contents_of
from agents_devtools_collector.conversation.runs import Runs
from agents_devtools_collector.conversation.spans import outcome_of, place_in
from agents_devtools_collector.conversation.tracked import ToolRequest, TrackedCall
from agents_devtools_collector.conversation.turns import begins_turn, between_replies, paired
from agents_devtools_protocol import NO_TIME
from agents_devtools_protocol.values import Object, known, parsed

_DAY = 86_400_000
_MOST_TOOLS = 100


def _is_new_turn(call: TrackedCall, link: Link[TrackedCall]) -> bool:
    earlier = link.earlier
    if link.relation in ("retries", "resumes") or call.is_report:
        return False
    if not link.is_after_reply:
        return earlier.is_forced or not earlier.is_in_mid_task
    if begins_turn(link.new, not earlier.is_forced):
        return True
    # A title or a verdict is asked for with the same history, and other instructions.
    is_compared = earlier.history.count > 0 and not (earlier.held.history or call.held.history)
    is_reinstructed = is_compared and earlier.system.seen != call.system.seen
    is_reinstructed |= any(one.role == "system" for one in link.new)
    return is_reinstructed and not (earlier.requests or any(one.is_result for one in link.new))


def shares_run(call: TrackedCall, link: Link[TrackedCall]) -> bool:
    earlier = link.earlier
    are_lone = call.run is not None and earlier.run is not None
    return are_lone and earlier.source == call.source and not _is_new_turn(call, link)


def answer_tools(
    runs: Runs, call: TrackedCall, link: Link[TrackedCall], items: Mapping[int, bytes | Raw]
) -> None:
    """End the tools that the earlier call asked for. `items` has the results, by their digests."""
    earlier = link.earlier
    groups = [one for one in between_replies(link.new) if any(m.is_result for m in one)]
    results = [
        contents_of(items[one.exact])[one.place].holder
        for one in (groups[0] if groups else ())
        if one.is_result and not one.is_media and one.exact in items
    ]
    # A reply after the results is that of a call which is missing, so their time is not known.
    is_next = not groups or all(
        one.role != "assistant" for one in link.new[link.new.index(groups[0][0]) :]
    )
    is_same_process = earlier.source == call.source
    if call.run and _is_new_turn(call, link):
        has_run = earlier.run and is_same_process and not (is_next or earlier.is_forced)
        beside = earlier if has_run else None
    else:
        beside = call
    answers = dict(paired(earlier.requests, results))
    for request in earlier.requests:
        result = answers.get(request)
        is_lost = (
            result is None and link.relation == "compacts" and not (groups or earlier.is_forced)
        )
        is_better = request.is_provisional and result is not None and is_next
        if not (is_better or (request.answered_at is None and (result or is_lost))):
            continue
        if seen := request.observed:
            if result and (seen.arguments is None or not seen.has_result):
                runs.fill_in(seen, request, call.started, output=parsed(result.get("content")))
        elif beside and (place := _place(runs, earlier, beside)):
            # What the other process left open is for its own end to settle.
            ours = request if is_same_process else replace(request, place=None)
            _end_tool(runs, earlier, call, ours, place, result, is_next and not is_lost)
        request.is_provisional, request.answered_at = is_lost or not is_next, call.started
    if results or call.is_report:
        earlier.failure = None
        if call.run and len(call.run.answered) < _MOST_TOOLS:
            names = [one.name for one in answers] or ["command"]
            call.run.answered = tuple({*call.run.answered, *names})
    if (run := earlier.waiting_run) and is_same_process:
        (runs.stop_waiting if run is call.run else runs.settle)(run)
    elif (run := earlier.run) and run.last is earlier and earlier.is_unanswered:
        runs.close(run, earlier.ended or run.started)  # the conversation went on


def _end_tool(
    runs: Runs,
    earlier: TrackedCall,
    call: TrackedCall,
    request: ToolRequest,
    place: Object,
    result: Object | None,
    is_next: bool,
) -> None:
    if request.place != place:
        runs.withdraw_tool(earlier, request)
    asked_at = earlier.ended or call.started
    outcome = outcome_of(request, result)
    if outcome["status"] == "ok" and (fault := earlier.fault_of(request)):
        outcome |= {"status": "error", "error": fault}
    now = call.started if is_next else asked_at
    is_timed = now > asked_at and now // _DAY != NO_TIME // _DAY
    timing = {"durationMs": round(now - asked_at, 3)} if is_timed else {"timed": False}
    runs.spans.end_tool(call.source, request, place, outcome | timing, now)


def _place(runs: Runs, earlier: TrackedCall, call: TrackedCall) -> Object | None:
    """Where the tools go that ran between two calls."""
    if call.run:
        if call.run.root is None:
            runs.open(call.run, call.started)
            if call.ended is not None and not call.run.waits_for:
                runs.close(call.run, call.ended, call.ending)
        return place_in(call.run)
    is_same_run = earlier.run_id == call.run_id
    if not is_same_run and call.lineage is None:
        return None  # a framework makes up results for what was refused, or never meant to run
    sibling = earlier if is_same_run and earlier.parent_id else call
    # A user's own `llm` span may be all that there is of its run.
    parent_id = sibling.parent_id or (call.id if call.run_id == call.id else None)
    ids = {"runId": call.run_id, "parentId": parent_id}
    return known(ids | {"remoteParent": sibling.has_remote_parent or None})
