"""The time after a lone call has asked for tools. No span is open, yet it may hang there."""

from contextvars import ContextVar
from time import perf_counter
from typing import Self

from agents_devtools._stacks.holders import Holder, held, here
from agents_devtools._stacks.watcher import TOOL_WAIT, watcher
from agents_devtools._tracing.span import Span

_latest: ContextVar["ToolWait | None"] = ContextVar("agents_devtools_tool_wait", default=None)


class ToolWait(Span):
    """It has the ids of the call, and is only ever looked at. The collector knows its tools."""

    __slots__ = ("_holder",)
    _holder: Holder

    @classmethod
    def after(cls, call: Span) -> Self:
        """On the caller's thread, as the call begins. That ends the wait before it."""
        wait = cls(call._emitter, "", TOOL_WAIT, None, {})
        wait._payload.span_id, wait._payload.run_id = call.span_id, call.run_id
        wait._holder = here()
        if (earlier := _latest.get()) is not None and earlier._holder == wait._holder:
            earlier._is_stale, earlier._started = True, None
            held.pop(earlier, None)
        _latest.set(wait)
        return wait

    def open(self) -> None:
        """On the thread that has read the reply, by when the next call may have begun."""
        self._started = perf_counter()
        held[self] = self._holder
        if self._is_stale:
            held.pop(self, None)
        elif watcher.is_idle:
            watcher.wake()
