"""Tell what is inferred as ordinary span events, and move observed spans into inferred runs."""

from collections import Counter
from typing import NamedTuple

from agents_devtools_collector.conversation.calls import Call, Observed, Run, Source, ToolRequest
from agents_devtools_collector.conversation.tool_failure import failure_in
from agents_devtools_protocol import NO_TIME, Envelope
from agents_devtools_protocol.values import Object, as_text, envelope, known, parsed

_AN_INSTANT = 0.001

_DAY = 86_400_000


class Move(NamedTuple):
    """Where the events of a run go, and what changes in those of its outermost span."""

    run_id: str
    span_id: str
    changes: Object


class Runs:
    def __init__(self) -> None:
        self.made: list[Envelope] = []
        self.moves: dict[str, Move] = {}  # by the run id that the events come with
        self.tools: dict[str, None] = {}  # the ids of steps that turned out to be tools
        self.waiting: dict[str | None, dict[Run, None]] = {}  # by sender

    def take_in(self, call: Call, own_run_id: str, span_id: str, **changes: object) -> None:
        """Make a span, with all beneath it, part of the run of `call`."""
        assert call.run is not None
        parent = root_of(call.run) if call.run.has_root else None
        changes = known(changes | {"parentId": parent, "ownRunId": own_run_id})
        self.moves[own_run_id] = Move(call.run_id, span_id, changes)
        call.moved.append(own_run_id)

    def run_of(self, own_run_id: str) -> str:
        move = self.moves.get(own_run_id)
        return move.run_id if move else own_run_id

    def open(self, run: Run, now: float) -> None:
        if run.remote_parent:
            return
        if not run.has_root:
            run.has_root = True
            self._tell("span:start", run.source, _root(run), run.started)
            if first := self.moves.get(run.first_call):
                first.changes["parentId"] = root_of(run)
                ids = {"spanId": first.span_id, "runId": run.id, "parentId": root_of(run)}
                self._tell("span:update", run.source, ids, now)
        elif run.ended is not None:
            self._tell("span:start", run.source, _root(run), max(now, run.ended + _AN_INSTANT))
        run.ended = None

    def close(self, run: Run, now: float, ending: Object) -> None:
        self.stop_waiting(run)
        if run.has_root:
            run.ended = max(now, (run.ended or 0) + _AN_INSTANT)
            self._tell("span:end", run.source, _root(run) | ending, run.ended)

    def wait(self, run: Run, call: Call) -> None:
        """Nothing is shown yet: most tools are answered in a moment, and some are never run."""
        run.waits_for, run.shows_tools = call, False
        self.waiting.setdefault(run.source.sender, {})[run] = None

    def show_tools(self, run: Run) -> list[ToolRequest]:
        """Show the tools that it waits for as running."""
        if (call := run.waits_for) is None or call.ended is None:
            return []
        self.open(run, call.ended)
        run.shows_tools = True
        awaited = [one for one in call.requests if one.observed is None and one.answered_at is None]
        for request in awaited:
            if request.ids is None:
                request.ids = place_in(run)
                self._tell("span:start", run.source, _tool(request) | _asked(request), call.ended)
        return awaited

    def place_stack(self, run: Run, report: Object, stack: str, now: float) -> None:
        """Give the stack of a loop between two calls to its run, and to the tool that it is in."""
        awaited = self.show_tools(run)
        if stack:
            named = [one for one in awaited if one.name and one.name.lower() in stack.lower()]
            run.has_run_tools = run.has_run_tools or bool(named)
            for request in awaited:
                request.is_on_stack = request in named or len(awaited) == 1
        if not run.has_run_tools:  # it may be structured output, and the program be elsewhere
            report = report | {"stillMs": None}
        root = [root_of(run)] if run.has_root else []
        for span_id in root + [one.span_id for one in awaited if one.is_on_stack]:
            ids = {"spanId": span_id, "runId": run.id, "follows": None, "inferred": True}
            self._tell("span:waiting", run.source, report | ids, now)

    def stop_waiting(self, run: Run) -> None:
        """Nothing shows that a tool which was not answered ever ran."""
        if (call := run.waits_for) is not None:
            run.waits_for = None
            del self.waiting[run.source.sender][run]
            if not self.waiting[run.source.sender]:
                del self.waiting[run.source.sender]
            for request in call.requests:
                if request.answered_at is None:
                    self.withdraw_tool(call, request)

    def settle(self, run: Run) -> None:
        """It will not go on, so its last reply was its answer."""
        if run.waits_for is not None:
            self.close(run, run.waits_for.ended or run.started, {"status": "ok"})

    def withdraw_tool(self, call: Call, request: ToolRequest) -> None:
        if request.ids is not None:
            self.withdraw(call.source, request.span_id, request.ids["runId"], call.ended or 0)
            request.ids = None

    def withdraw(self, source: Source, span_id: str, run_id: str, now: float) -> None:
        ids = {"spanId": span_id, "runId": run_id}
        self._tell("span:update", source, ids | {"withdrawn": True}, now)

    def answer(
        self, asker: Call, request: ToolRequest, result: Object, call: Call, place: Object | None
    ) -> None:
        """`call` carries the result. Without a `place`, no span is made for it."""
        request.answered_at = call.started
        output = parsed(result.get("content"))
        if seen := request.observed:
            ids = {"spanId": seen.span_id, "runId": self.run_of(seen.run_id), "fromWire": True}
            if seen.arguments is None or not seen.has_result:
                values = {"input": _asked(request)["input"], "output": output}
                self._tell("span:update", seen.source, ids | values, call.started)
        elif place is not None:
            was_shown = request.ids == place
            if not was_shown:
                self.withdraw_tool(asker, request)
            request.ids = place
            gap = call.started - (asker.ended or call.started)
            error = failure_in(result)
            fields = {"status": "error" if error else "ok", "error": error, "output": output}
            is_timed = gap > 0 and call.started // _DAY != NO_TIME // _DAY
            fields |= {"durationMs": round(gap, 3)} if is_timed else {"timed": False}
            fields |= {} if was_shown else _asked(request)
            self._tell("span:end", call.source, _tool(request) | fields, call.started)

    def fill_arguments(self, seen: Observed, request: ToolRequest, now: float) -> None:
        """At once, since a tool that hands over or ends the run is never answered."""
        ids = {"spanId": seen.span_id, "runId": self.run_of(seen.run_id), "fromWire": True}
        self._tell("span:update", seen.source, ids | {"input": _asked(request)["input"]}, now)

    def blame(self, waiting: list[Run], last_call: str | None, error: Object, now: float) -> None:
        """Fail the runs whose exception ended the process. `last_call` is the main thread's.
        The other runs were cut off, and the views show them as interrupted."""
        functions = {as_text(frame).rpartition(" in ")[2] for frame in error["stack"] or ()}
        calls = {run: run.waits_for for run in waiting if run.waits_for}
        on_stack = {
            run: [one for one in call.requests if one.ids and one.name in functions]
            for run, call in calls.items()
        }
        waiters = Counter(name for tools in on_stack.values() for name in {t.name for t in tools})
        for run, call in calls.items():
            # It may have passed through several, as from a sub-agent to the tool that ran it.
            is_alone = len(calls) == 1 or any(waiters[one.name] == 1 for one in on_stack[run])
            if is_alone or call.span_id == last_call:
                self._fail(run, on_stack[run], error | {"status": "error"}, now)

    def _fail(self, run: Run, tools: list[ToolRequest], ending: Object, now: float) -> None:
        if len(tools) == 1:
            tools[0].answered_at = now
            self._tell("span:end", run.source, _tool(tools[0]) | ending, now)
            self.close(run, now, ending | {"causeId": tools[0].span_id})
        elif run.has_root:
            self.close(run, now, ending)

    def _tell(self, event_type: str, source: Source, payload: Object, now: float) -> None:
        made = envelope(event_type, source.agent, source.name, known(payload), now)
        made.sender = source.sender
        self.made.append(made)


def root_of(run: Run) -> str:
    return f"{run.id}-run"


def place_in(run: Run) -> Object:
    """The ids that put a tool in it."""
    if run.remote_parent:
        return {"runId": run.id, "parentId": run.remote_parent, "remoteParent": True}
    return {"runId": run.id, "parentId": root_of(run)}


def _root(run: Run) -> Object:
    ids = {"spanId": root_of(run), "runId": run.id}
    return ids | {"name": run.source.agent or "agent", "kind": "agent", "inferred": True}


def _tool(request: ToolRequest) -> Object:
    named = {"name": request.name, "kind": "tool", "inferred": True}
    return {"spanId": request.span_id} | (request.ids or {}) | named


def _asked(request: ToolRequest) -> Object:
    attributes = {"tool_call_id": request.id} if request.id else None
    return {"input": parsed(request.arguments or "{}"), "attributes": attributes}
