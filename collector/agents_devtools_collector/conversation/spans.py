"""Write runs and their tools as ordinary span events, for the wire, OTLP, logs and files alike."""

from collections.abc import Iterable

from msgspec.structs import astuple

from agents_devtools_collector.conversation.calls import Source
from agents_devtools_collector.conversation.messages import ToolCall
from agents_devtools_collector.conversation.tool_failure import FROM_RESULT, failure_in
from agents_devtools_collector.conversation.tracked import Run, ToolRequest
from agents_devtools_protocol import Envelope
from agents_devtools_protocol.values import Object, envelope, known, parsed

_AN_INSTANT = 0.001
_SUMMARISED = "A summary replaced its result, so its outcome is not known."


class SpanWriter:
    def __init__(self, marks: Object) -> None:
        """Every root and tool gets the fields of `marks`."""
        self.marks = marks
        self._events: list[Envelope] = []

    def take(self) -> list[Envelope]:
        """The events that were written since the last call."""
        events, self._events = self._events, []
        return events

    def write(self, event_type: str, source: Source, payload: Object, now: float) -> Envelope:
        event = envelope(event_type, source.agent, source.name, known(payload), now)
        event.sender = source.sender
        self._events.append(event)
        return event

    def start_run(self, run: Run, now: float, root: Object, start: Object) -> None:
        """Also for a run that goes on after its end. `root` may name and place its root span."""
        if run.root is None:
            usual = {"spanId": f"{run.id}-run", "runId": run.id, "kind": "agent"}
            run.root = usual | {"name": run.source.agent or "agent"} | self.marks | root
        run.written_at, run.has_ended = _next_time(run, now), False
        self.write("span:start", run.source, run.root | start, run.written_at)

    def end_run(self, run: Run, now: float, ending: Object) -> None:
        if run.root is not None:
            run.written_at, run.has_ended = _next_time(run, now), True
            self.write("span:end", run.source, run.root | ending, run.written_at)

    def start_tool(self, source: Source, request: ToolRequest, place: Object, now: float) -> None:
        request.place = place
        self.write("span:start", source, self._tool(request) | arguments_of(request), now)

    def end_tool(
        self, source: Source, request: ToolRequest, place: Object, ending: Object, now: float
    ) -> None:
        was_shown, request.place, request.answered_at = request.place == place, place, now
        fields = self._tool(request) | ({} if was_shown else arguments_of(request)) | ending
        self.write("span:end", source, fields, now)

    def withdraw(self, source: Source, span_id: str, run_id: str, now: float) -> None:
        self.write(
            "span:update", source, {"spanId": span_id, "runId": run_id, "withdrawn": True}, now
        )

    def _tool(self, request: ToolRequest) -> Object:
        named = {"spanId": request.span_id, "name": request.name, "kind": "tool"}
        return named | (request.place or {}) | self.marks


def requests_of(call_id: str, calls: Iterable[ToolCall]) -> list[ToolRequest]:
    return [ToolRequest(f"{call_id}-t{n}", *astuple(one)) for n, one in enumerate(calls, 1)]


def place_in(run: Run) -> Object:
    """The ids that put a span directly beneath its root."""
    if run.remote_parent:
        return {"runId": run.id, "parentId": run.remote_parent, "remoteParent": True}
    return {"runId": run.id, "parentId": run.root and run.root["spanId"]}


def arguments_of(request: ToolRequest) -> Object:
    attributes = {"tool_call_id": request.id} if request.id else None
    return {"input": parsed(request.arguments or "{}"), "attributes": attributes}


def outcome_of(request: ToolRequest, result: Object | None) -> Object:
    """The attributes are given again, since a result may arrive after it was taken for lost."""
    attributes = known({"tool_call_id": request.id or None})
    if result is None:
        return {"status": "unknown", "attributes": attributes | {"unread": _SUMMARISED}}
    error = failure_in(result)
    outcome = {"status": "error" if error else "ok", "error": error}
    mark = FROM_RESULT if error and not result.get("is_error") else {}
    again = {"attributes": attributes | mark} if mark or request.is_provisional else {}
    return outcome | {"output": parsed(result.get("content"))} | again


def _next_time(run: Run, now: float) -> float:
    """The views order a span's starts and ends by their times, so those must not go back."""
    return max(now, run.written_at + _AN_INSTANT * run.has_ended)
