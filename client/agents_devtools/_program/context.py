"""The call, request and tool that the running code is part of. A pool's job inherits them."""

import sys
from _thread import get_ident
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Any

from agents_devtools._stacks.holders import Holder, here, jobs
from agents_devtools._tracing.span import Span, current_span, enclosing_span, tool_at

if TYPE_CHECKING:
    from agents_devtools._program.ask import Ask

latest_ask: ContextVar["Ask | None"] = ContextVar("agents_devtools_ask", default=None)
# The `ServerRequest` that is being answered.
current_request: ContextVar[Any] = ContextVar("agents_devtools_request", default=None)

running_jobs: dict[int, "Job"] = {}  # by their threads


def inside_tool() -> Span | None:
    """The current span, if there is a tool around it."""
    span = enclosing_span()
    return span if span is not None and tool_at(span) else None


def owner_of(holder: Holder) -> Any:
    """The task, the job or the thread that is running here. None for the main thread."""
    if holder[1] is not None:
        return holder[1]()
    threading: Any = sys.modules.get("threading")
    thread = threading and threading._active.get(holder[0])
    is_other = thread is not None and thread is not threading._main_thread
    return running_jobs.get(holder[0]) or (thread if is_other else None)


class Job:
    """Made where it is submitted, and entered on the pool's thread."""

    def __init__(self) -> None:
        self.holder = here()
        self._submitter = None if self.holder[1] else owner_of(self.holder)
        self.future: Any = None
        self.work: Any = None  # a `Work`, if it makes a model call
        self._inherited = latest_ask.get(), current_request.get(), inside_tool()
        self._tokens: list[Token[Any]] = []

    def submitter(self) -> Any:
        return self.holder[1]() if self.holder[1] else self._submitter

    def begin(self, future: Any) -> None:
        self.future = future
        jobs[thread := get_ident()] = self.holder, future
        running_jobs[thread] = self
        (ask, request, tool), self._inherited = self._inherited, (None, None, None)
        self._tokens = [latest_ask.set(ask), current_request.set(request)]
        if tool is not None:
            self._tokens.append(current_span.set(tool))

    def end(self) -> None:
        jobs.pop(thread := get_ident(), None)
        running_jobs.pop(thread, None)
        for token in self._tokens:
            token.var.reset(token)
        future, self.future = self.future, None
        self._submitter = None
        if self.work is not None:
            self.work.end(getattr(future, "_exception", None))
