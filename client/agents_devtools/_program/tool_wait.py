"""The time after a call outside any span asks for tools. The program may hang in a tool then."""

from contextvars import ContextVar
from time import perf_counter
from typing import Self

from agents_devtools._stacks.holders import Holder, held, here
from agents_devtools._stacks.watcher import TOOL_WAIT, watcher
from agents_devtools._tracing.span import Span

_latest: ContextVar["ToolWait | None"] = ContextVar("agents_devtools_tool_wait", default=None)


class ToolWait(Span):
    """A stand-in span with the call's ids. It sends no start or end; only the watcher reads it."""

    __slots__ = ("_holder",)
    _holder: Holder

    @classmethod
    def after(cls, call: Span) -> Self:
        """Called on the caller's thread as a call begins, which ends the previous wait."""
        wait = cls(call._emitter, "", TOOL_WAIT, None, {})
        wait._payload.span_id, wait._payload.run_id = call.span_id, call.run_id
        wait._holder = here()
        if (earlier := _latest.get()) is not None and earlier._holder == wait._holder:
            earlier.close()
        _latest.set(wait)
        return wait

    def close(self) -> None:
        self._is_stale, self._started = True, None
        held.pop(self, None)

    def open(self) -> None:
        """Called on the thread that parsed the reply. The next call may have begun by then."""
        self._started = perf_counter()
        held[self] = self._holder
        if self._is_stale:
            held.pop(self, None)
        elif watcher.is_idle:
            watcher.wake()
