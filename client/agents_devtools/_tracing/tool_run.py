"""One run of a tool's body. It records how the tool ended, or in a replay answers in its place."""

import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from time import perf_counter
from types import TracebackType
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from agents_devtools._base.wrappers import Function
from agents_devtools._tracing.span import Span
from agents_devtools._values.encoding import freeze_plain
from agents_devtools._values.walk import class_name
from agents_devtools_protocol.tool_result import ToolResult

# The modules of the tools that only steer their framework: they hand over to another agent, run
# one, or end the loop. A result cannot do that in their place.
HANDS_OFF = re.compile(
    r"agents\.agent|agent_framework\._agents|crewai\.tools\.agent_tools\.\w+"
    r"|deepagents\.middleware\.subagents|langgraph_s(upervisor|warm)\.handoff"
    r"|google\.adk\.tools\.(transfer_to_agent_tool|exit_loop_tool|agent_tool)"
    r"|llama_index\.core\.agent\.workflow\.\w+|smolagents\.agents|strands\.multiagent\.\w+"
).fullmatch


class NotReplayed(BaseException):
    """No `Exception`, or the loop would tell the model of it and go on."""


class Request(NamedTuple):
    """What tells one call of a tool from the others."""

    name: str
    via: str
    input: Raw | None = None
    call_id: str | None = None
    ask: Any = None  # the `Ask` whose reply names it, if that is known


class Served(Struct, frozen=True):
    """What a tool gets in place of its run."""

    value: Any = None
    error: BaseException | None = None
    waits: float = 0  # seconds, in which its caller should give up as it did before
    is_given: bool = False  # at a breakpoint, and not by the recording
    held: Any = None  # a `HeldTool`, which has yet to decide


running: ContextVar["ToolRun | None"] = ContextVar("agents_devtools_tool_run", default=None)
# In a replay. It gives None for a tool that is to run, and never raises.
serve: Callable[[Span, Request], Served | None] | None = None


def begin(span: Span, request: Request, module: object = None) -> "ToolRun | None":
    """None if this is only a part of another tool. `module` is where the tool is defined."""
    outer = running.get()
    if outer is not None and outer.is_open and (outer.span is span or not outer.has_called_a_model):
        return None
    if type(module) is str and HANDS_OFF(module):
        ToolRun(span, request, None).record(hands_off=True)
        return None
    return ToolRun(span, request, None if serve is None else serve(span, request))


class ToolRun:
    """Only `answer`, `answer_async` and the function from `in_place_of` may raise."""

    is_open = has_called_a_model = False
    _traceback: TracebackType | None = None

    def __init__(self, span: Span, request: Request, served: Served | None) -> None:
        self.span, self._request, self._began = span, request, perf_counter()
        self.served: Served | None = None
        if served is not None:
            self.serve(served)

    def serve(self, served: Served) -> None:
        self.served, is_stopped = served, not served.waits and type(served.error) is NotReplayed
        if not (is_stopped or served.is_given or served.held):
            self.span._payload.replayed = True

    def in_place_of(self, body: Function, is_async: bool) -> Function:
        """The function to call instead of `body`, for a tool that is `served`."""
        if self.served is not None and self.served.held is not None:
            return self.served.held.in_place_of(self, body, is_async)  # type: ignore[no-any-return]
        return self.answer_async if is_async else self.answer

    def enter(self) -> "ToolRun":
        """What runs in this context from now on is part of the tool."""
        self.is_open, self._outer = True, running.get()
        running.set(self)
        return self

    def answer(self, /, *_: Any, **__: Any) -> Any:
        assert self.served is not None
        if (error := self.served.error) is None:
            return self.served.value
        self._traceback = error.__traceback__
        raise error

    async def answer_async(self, /, *_: Any, **__: Any) -> Any:
        if self.served is not None and self.served.waits:
            asyncio: Any = sys.modules.get("asyncio")
            loop = asyncio if asyncio and asyncio._get_running_loop() else sys.modules["trio"]
            await loop.sleep(self.served.waits)
        return self.answer()

    def returned(self, result: object, is_output: bool = False) -> bool:
        """With `is_output`, plain JSON becomes the span's output too. Returns whether it did."""
        self._leave()
        if not self.span._emitter.captures_content:
            return False
        if (plain := freeze_plain(result)) is None:
            self.record_as_data("typed", result)
        elif is_output and result is not None:
            self._record_output(plain)
            return True
        else:
            self.record(value=plain)
        return False

    def raised(self, error: BaseException) -> None:
        self._leave()
        if self.served is not None and error is self.served.error:  # without our frames
            BaseException.with_traceback(error, self._traceback)
        if class_name(type(error)) in ("CancelledError", "Cancelled"):
            self.record(cancelled_after=round(perf_counter() - self._began, 3))
        elif type(error) is not NotReplayed:
            self.record_as_data("raised", error)

    def record_as_data(self, field: str, outcome: Any) -> None:
        if not self.span._emitter.captures_content:
            return
        try:
            began = perf_counter()
            from agents_devtools._values import typed

            write = typed.exception_as_data if field == "raised" else typed.value_as_data
            try:
                self.record(**{field: write(outcome)})
            except typed.Unwritable as why:
                self.record(lost=str(why))
            if self.span._started is not None:  # this time is ours, and not the tool's
                self.span._started += perf_counter() - began
        except Exception:  # the recursion limit was reached
            self.span._emitter.count_loss()

    def record(self, **ending: Any) -> None:
        span, (name, via, _, _, ask) = self.span, self._request
        payload = span._payload
        if not span._emitter.captures_content:
            return
        asked_by = None if ask is None or payload.asked_by else ask.call_id
        result = ToolResult(via, None if name == payload.name else name, asked_by, **ending)
        earlier, payload.reply = payload.reply, result
        # A framework may try the tool again within one span.
        late = result if span._started is None else earlier
        if late is not None and late != ToolResult(late.via):
            ids = {"spanId": payload.span_id, "runId": payload.run_id}
            span._emitter.send("span:update", ids | {"reply": late})

    def _record_output(self, output: Raw) -> None:
        span, (name, via, _, _, ask) = self.span, self._request
        span._set_output(output)
        # The usual case needs no `_payload`, which would slow the span's end.
        named = span._named or ()
        is_first = span._record is not None and "reply" not in named
        is_usual = name == span._name and (ask is None or "asked_by" in named)
        if is_first and is_usual and span._started is not None:
            span._note({"reply": ToolResult(via, is_output=True)})
        else:
            self.record(is_output=True)

    def _leave(self) -> None:
        if self.is_open:
            self.is_open = False
            running.set(self._outer)
