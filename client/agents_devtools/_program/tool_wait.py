"""The time after a call outside any span asks for tools. The program may hang in a tool then."""

from contextvars import ContextVar
from time import perf_counter

from agents_devtools._stacks.holders import Holder, held
from agents_devtools._stacks.watcher import TOOL_WAIT, watcher
from agents_devtools._tracing.span import Span

_latest: ContextVar["ToolWait | None"] = ContextVar("agents_devtools_tool_wait", default=None)


class ToolWait:
    """While it is open, the watcher reads a stand-in span that has the call's ids."""

    __slots__ = ("_call", "_holder", "_is_closed", "_span")

    def __init__(self, call: Span, holder: Holder) -> None:
        """Made on the caller's thread as a call begins, which ends the previous wait."""
        self._call, self._holder, self._is_closed = call, holder, False
        self._span: Span | None = None
        if (earlier := _latest.get()) is not None and earlier._holder == holder:
            earlier.close()
        _latest.set(self)

    def close(self) -> None:
        self._is_closed = True
        if (span := self._span) is not None:
            span._started = None
            held.pop(span, None)

    def open(self) -> None:
        """Called on the thread that parsed the reply. The next call may have begun by then."""
        if self._is_closed:
            return
        made = Span(self._call._emitter, "", TOOL_WAIT, None, {})
        made._payload.span_id, made._payload.run_id = self._call.span_id, self._call.run_id
        span = self._span = self._span or made
        span._started = perf_counter()
        held[span] = self._holder
        if self._is_closed:
            self.close()
        elif watcher.is_idle:
            watcher.wake()
