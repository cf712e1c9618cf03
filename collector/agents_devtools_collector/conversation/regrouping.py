"""A call that arrives late can show that stored calls belong to another run or conversation."""

from collections.abc import Iterator
from itertools import zip_longest

from agents_devtools_collector.conversation.runs import Runs
from agents_devtools_collector.conversation.spans import place_in
from agents_devtools_collector.conversation.tracked import Run, TrackedCall


def regroup(runs: Runs, call: TrackedCall, former: TrackedCall | None, shares_run: bool) -> None:
    """`call` has a new previous call, in the place of `former`. The ids are only labels, so
    whichever side of the new link has fewer calls takes those of the other."""
    moving, staying = call, call.previous
    assert staying is not None
    if not (former or staying.conversation_id) and staying.run and _is_smaller(staying, call):
        moving, staying = staying, call
    target = leaving = moving.run
    assert leaving is not None
    if shares_run:
        target = staying.run
    elif former and former.run is leaving:
        target = Run(f"{call.id}-turn", call.source, call.started)
    assert target is not None
    if target is not leaving:
        runs.stop_waiting(leaving)
        runs.open(target, target.started)
    elif staying.conversation == moving.conversation:
        return
    for one in list(_side(moving, staying)):
        if one.run:
            _move(runs, one, target if one.run is leaving else one.run, staying.conversation)
    if target is not leaving:
        target.has_run_tools |= leaving.has_run_tools
        left = [one for one in _side(former, call) if one.run is leaving] if former else []
        leaving.last = max(left, key=lambda one: one.started, default=None)
        _write_anew(runs, leaving)
        _write_anew(runs, target)


def _write_anew(runs: Runs, run: Run) -> None:
    """Give a run the start and the end of the calls that it has now."""
    runs.stop_waiting(run)
    if run.last is None:
        if run.root:
            runs.spans.withdraw(run.source, run.root["spanId"], run.id, run.started)
        return
    if run.root:
        runs.spans.write("span:start", run.source, run.root, run.started)
    if run.last.ended is None or run.last.expects_results:
        runs.open(run, run.last.started)
    if run.last.ended is not None:
        runs.conclude(run.last)


def _move(runs: Runs, call: TrackedCall, run: Run, conversation: str | None) -> None:
    old_run, conversation = call.run_id, call.conversation_id or conversation or call.conversation
    if call.run is run and call.conversation == conversation:
        return
    call.run, call.conversation = run, conversation
    run.started = min(run.started, call.started)
    if run.last is None or run.last.started < call.started:
        run.last = call
    place = place_in(run)
    parent = {"parentId": place["parentId"]} if run.root else {}
    moved: dict[str, dict[str, object]] = {}
    for move in filter(None, map(runs.moves.get, call.moved)):
        changes = parent | ({"conversationId": conversation} if move.span_id == call.id else {})
        move.run_id, move.changes = run.id, move.changes | changes
        moved |= {move.span_id: changes} | {one: {} for one in move.inner_ids or ()}
    for request in call.requests:
        if request.place and request.place["runId"] == old_run:
            request.place, moved[request.span_id] = place, parent
    for span_id, changes in moved.items():
        if old_run != run.id or span_id == call.id:
            ids = {"spanId": span_id, "runId": old_run, "movedTo": run.id}
            runs.spans.write("span:update", call.source, ids | changes, call.started)


def _side(start: TrackedCall, other: TrackedCall) -> Iterator[TrackedCall]:
    """The calls that are linked with `start` by any way but through `other`."""
    waiting = [(start, other)]
    while waiting:
        call, came_from = waiting.pop()
        yield call
        neighbours = (call.previous, *call.followers)
        waiting += [(one, call) for one in neighbours if one and one is not came_from]


def _is_smaller(one: TrackedCall, other: TrackedCall) -> bool:
    """Whether the side of `one` has no more calls. The time taken is that of the smaller side."""
    ends = (pair for pair in zip_longest(_side(one, other), _side(other, one)) if None in pair)
    return next(ends, (None, None))[0] is None
