"""The span of a tool that a reply asked for, and that we saw run."""

import re
from time import monotonic
from typing import TYPE_CHECKING, Self

from agents_devtools._base.ids import new_id
from agents_devtools._tracing import tool_run
from agents_devtools._tracing.manual_span import ProvisionalSpan
from agents_devtools._tracing.span import Span
from agents_devtools._tracing.tool_run import Request, ToolRun
from agents_devtools._values.encoding import text
from agents_devtools._values.walk import class_name
from agents_devtools_protocol.tool_result import FUNCTION
from agents_devtools_protocol.values import known

if TYPE_CHECKING:
    from agents_devtools._program.ask import Ask

# Loops leave by such exceptions when their work is done, or goes on elsewhere.
_CONTROL_FLOW = r"(?!.*(Error|Fail)).*(Finish|Final|Submit|Done|Complete|Stop|Handoff|Return)"
_WAITS_FOR_A_PERSON = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred")


def stands_for(span: Span, *names: str) -> bool:
    """Whether a framework or the user shows the tool with this span."""
    # OpenTelemetry tells a span's kind only at its end.
    return span._payload.name in names or span._payload.kind in ("tool", "handoff", None)


def is_control_flow(error: BaseException) -> bool:
    name = class_name(type(error))
    return name in _WAITS_FOR_A_PERSON or bool(re.match(_CONTROL_FLOW, name))


class ToolCall(ProvisionalSpan):
    __slots__ = ("_ask", "run")
    _ask: "Ask"
    run: ToolRun | None

    @classmethod
    def started(
        cls,
        ask: "Ask",
        name: str,
        input: object,
        outer: Span | None,
        location: str | None,
        call_id: str = "",
        via: str = FUNCTION,
        module: object = None,
    ) -> Self:
        ids = [call_id] if call_id else [one for one, asked in ask.asked if asked == name]
        fields = {"tool_call_id": ids[0]} if len(ids) == 1 and ids[0] else {}
        call = cls(ask.call._emitter, name, "tool", input, fields)
        call._ask, call._location = ask, location
        call._note({"asked_by": ask.call_id})
        ask.has_acted = True
        request = Request(name, via, call._input, fields.get("tool_call_id"), ask)
        call._start(outer or _parent_for(ask))
        call.run = tool_run.begin(call, request, module)
        return call

    @staticmethod
    def report_refused(
        ask: "Ask", name: str, call_id: str, why: str, location: str | None, at: float
    ) -> None:
        """Called on the transport's thread."""
        emitter, parent, span_id = ask.call._emitter, _parent_for(ask), new_id()
        payload = {
            "spanId": span_id,
            "runId": parent.run_id if parent else span_id,
            "parentId": parent and parent.span_id,
            "name": text(name),
            "kind": "tool",
            "askedBy": ask.call_id,
            "status": "error",
            "error": text(why) if emitter.captures_content else "TypeError",
            "timed": False,
            "location": location,
            "attributes": known({"tool_call_id": text(call_id) or None, "entered": False}),
        }
        emitter.send("span:end", known(payload), at=at)

    def returned(self, result: object) -> None:
        if self.run is None or not self.run.returned(result, is_output=self.is_open):
            self.set(output=result)
            # The messages tell better what the model got for an object that we do not read.
            if bytes(self._payload.output or b"") == b'"<%b>"' % class_name(type(result)).encode():
                self._payload.output = None
        self.finish()

    def raised(self, error: BaseException) -> None:
        if self.run is not None:
            self.run.raised(error)
        name = class_name(type(error))
        if is_control_flow(error):
            self.set(status="waiting" if name in _WAITS_FOR_A_PERSON else "ok", raised=name)
            self.finish()
        else:
            self.finish(error)

    def finish(self, error: BaseException | None = None) -> None:
        super().finish(error)
        ask = self._ask
        ask.active_at, ask.has_tool_failed = monotonic(), self.has_failed
        ask.is_cut_short = isinstance(error, KeyboardInterrupt)

    def _parent_for(self, inner: Span) -> Span | None:
        if (parent := super()._parent_for(inner)) is not self and self.run is not None:
            self.run.span = inner
        return parent

    def is_shown_by(self, inner: Span) -> bool:
        """The function may open a span for itself, or pass the call on to an MCP server."""
        name, kind = inner._payload.name, inner._payload.kind
        return name == self.name or (kind in ("tool", None) and name.endswith(f" {self.name}"))


def _parent_for(ask: "Ask") -> Span | None:
    """The span that was around the call, for a tool that runs where that is not the current one."""
    outer = ask.call._outer
    while outer is not None and outer._started is None and outer._emitter.is_on:
        outer = outer._outer
    # The collector gives a lone call a run, unless it has no messages to build one from.
    is_lone = ask.root._kind == "llm" and ask.call._emitter.captures_content
    return outer or (None if is_lone else ask.root)
