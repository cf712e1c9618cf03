"""The state of inferred runs: which spans they have taken in, and which tools they wait for."""

from msgspec import Struct

from agents_devtools_collector.conversation.spans import SpanWriter, arguments_of, place_in
from agents_devtools_collector.conversation.tracked import Observed, Run, ToolRequest, TrackedCall
from agents_devtools_protocol.values import Object, known


class Move(Struct, gc=False):
    """Where the events of a run go, and what changes in those of its outermost span."""

    run_id: str
    span_id: str
    changes: Object
    inner_ids: set[str] | None = None  # of the spans beneath the outermost


class Runs:
    def __init__(self) -> None:
        self.spans = SpanWriter({"inferred": True})
        self.moves: dict[str, Move] = {}  # by the run id that the events come with
        self.tools: dict[str, None] = {}  # the ids of steps that turned out to be tools
        self.waiting: dict[str | None, dict[Run, None]] = {}  # by sender

    def take_in(self, call: TrackedCall, own_run_id: str, span_id: str, **changes: object) -> None:
        """Make a span, with all beneath it, part of the run of `call`."""
        assert call.run is not None
        parent = place_in(call.run)["parentId"]
        changes = known(changes | {"parentId": parent, "ownRunId": own_run_id})
        self.moves[own_run_id] = Move(call.run_id, span_id, changes)
        call.moved.append(own_run_id)

    def run_of(self, own_run_id: str) -> str:
        move = self.moves.get(own_run_id)
        return move.run_id if move else own_run_id

    def open(self, run: Run, now: float) -> None:
        """Give it a root if it has none, and show it as running."""
        if run.remote_parent:
            return
        if run.root is None:
            self.spans.start_run(run, run.started, {}, {})
            if (first := self.moves.get(run.first_call)) and first.run_id == run.id:
                first.changes["parentId"] = (place := place_in(run))["parentId"]
                self.spans.write("span:update", run.source, {"spanId": first.span_id} | place, now)
        elif run.has_ended:
            self.spans.start_run(run, now, {}, {})

    def close(self, run: Run, now: float, ending: Object | None = None) -> None:
        self.stop_waiting(run)
        self.spans.end_run(run, now, ending or {"status": "ok"})

    def conclude(self, call: TrackedCall) -> None:
        """The last call of its run has ended, so the run ends too, or waits for tools."""
        assert call.run is not None
        if call.expects_results:
            self.wait(call.run, call)
        elif call.is_unanswered:
            self.open(call.run, call.started)
            self.close(call.run, call.ended or call.started, {"status": "unanswered"})
        else:
            self.close(call.run, call.ended or call.started, call.ending)

    def wait(self, run: Run, call: TrackedCall) -> None:
        """Nothing is shown yet: most tools are answered in a moment, and some are never run."""
        run.waits_for, run.shows_tools = call, False
        self.waiting.setdefault(run.source.sender, {})[run] = None

    def waiting_calls(self, sender: str | None) -> list[TrackedCall]:
        """The sender's calls that have asked for tools, and that no call has followed yet."""
        return [run.waits_for for run in self.waiting.get(sender, ()) if run.waits_for]

    def show_tools(self, run: Run) -> list[ToolRequest]:
        """Show the tools that it waits for as running."""
        if (call := run.waits_for) is None or call.ended is None:
            return []
        self.open(run, call.ended)
        run.shows_tools = True
        if call.running:  # so the others have most likely not begun
            return []
        awaited = [one for one in call.requests if one.observed is None and one.answered_at is None]
        for request in awaited:
            if request.place is None:
                self.spans.start_tool(
                    run.source, request, place_in(run), call.acted_at or call.ended
                )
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
        root = [run.root["spanId"]] if run.root else []
        for span_id in root + [one.span_id for one in awaited if one.is_on_stack]:
            ids = {"spanId": span_id, "runId": run.id, "follows": None, "inferred": True}
            self.spans.write("span:waiting", run.source, report | ids, now)

    def stop_waiting(self, run: Run) -> None:
        """Withdraw the tools that were not answered, since nothing shows that they ever ran."""
        if (call := run.waits_for) is not None:
            run.waits_for = None
            del self.waiting[run.source.sender][run]
            if not self.waiting[run.source.sender]:
                del self.waiting[run.source.sender]
            for request in call.requests:
                if request.answered_at is None:
                    self.withdraw_tool(call, request)

    def settle(self, run: Run) -> None:
        """The run will not go on. Its last reply was its answer, unless a tool has failed since."""
        if (call := run.waits_for) is None:
            return
        now, ending = call.acted_at or call.ended or run.started, call.failure
        for request in call.requests:
            is_open = request.observed is None and request.answered_at is None
            if is_open and (fault := call.fault_of(request)):
                self.open(run, now)
                ending = {"status": "error", "error": fault}
                self.spans.end_tool(
                    run.source, request, place_in(run), ending | {"timed": False}, now
                )
        if ending is None and call.stops_short(run.answered):
            ending = {"status": "unanswered"}
            self.open(run, now)
        self.close(run, now, ending)

    def withdraw_tool(self, call: TrackedCall, request: ToolRequest) -> None:
        if request.place is not None:
            self.spans.withdraw(
                call.source, request.span_id, request.place["runId"], call.ended or 0
            )
            request.place = None

    def fill_in(self, seen: Observed, request: ToolRequest, now: float, **more: object) -> None:
        """Give an observed tool what the messages tell of it. Its own fields count first."""
        ids = {"spanId": seen.span_id, "runId": self.run_of(seen.run_id), "fromWire": True}
        fields = ids | arguments_of(request) | more
        self.spans.write("span:update", seen.source, fields, now)
