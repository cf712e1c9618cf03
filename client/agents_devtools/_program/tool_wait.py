"""The time after a call outside any span asks for tools. The program may hang in a tool then."""

from contextvars import ContextVar
from time import perf_counter

from agents_devtools._stacks.holders import Holder, held
from agents_devtools._stacks.watcher import TOOL_WAIT, watcher
from agents_devtools._tracing.span import Span

_latest: ContextVar["ToolWait | None"] = ContextVar("agents_devtools_tool_wait", default=None)


class ToolWait:
    """While it is open, the watcher looks at it as it would at a span with the call's ids."""

    __slots__ = (
        "_call", "_emitter", "_has_moved", "_holder", "_is_closed", "_started", "run_id", "span_id",
    )  # fmt: skip
    _kind, _outer = TOOL_WAIT, None

    def __init__(self, call: Span, holder: Holder) -> None:
        """Made on the caller's thread as a call begins, which ends the previous wait."""
        self._call, self._holder, self._is_closed = call, holder, False
        self._started: float | None = None
        if (earlier := _latest.get()) is not None and earlier._holder == holder:
            earlier.close()
        _latest.set(self)

    def close(self) -> None:
        self._is_closed, self._started = True, None
        held.pop(self, None)

    def open(self) -> None:
        """Called on the thread that parsed the reply. The next call may have begun by then."""
        if self._is_closed:
            return
        call = self._call
        self._emitter, self.span_id, self.run_id = call._emitter, call.span_id, call.run_id
        self._has_moved, self._started = False, perf_counter()
        held[self] = self._holder
        if self._is_closed:
            self.close()
        elif watcher.is_idle:
            watcher.wake()
