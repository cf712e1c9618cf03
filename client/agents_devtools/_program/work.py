"""The work that makes a model call: a request, a task, a pool's job, a thread or the process.

If it fails afterwards, so has the run of its last call.
"""

import os
import sys
from contextlib import suppress
from contextvars import Context, Token
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary

from agents_devtools._program import outcomes, watching
from agents_devtools._program.context import Job, current_request, latest_ask, owner_of
from agents_devtools._stacks.holders import here
from agents_devtools._tracing import tool_run
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._values.walk import class_name

if TYPE_CHECKING:
    from agents_devtools._program.ask import Ask


class Work:
    def __init__(self, parent: "Work | None" = None, future: Any = None) -> None:
        """`parent` waits for its result, and `future` is done a moment before it has ended."""
        self.last: Ask | None = None
        self.is_over = False
        self._future = future
        self._child: Work | None = None  # the latest, if it began after our own last call
        self._is_for_parent = parent is not None  # and no sibling runs at the same time
        if parent is not None:
            if (sibling := parent._child) is not None:
                sibling._is_for_parent = sibling._is_for_parent and sibling._is_done()
                self._is_for_parent = sibling._is_for_parent
                self.last = sibling.latest() if self._is_for_parent else None
            parent._child = self

    def _is_done(self) -> bool:
        future = self._future
        return self.is_over or (future is not None and future.done())

    def latest(self) -> "Ask | None":
        """Its last model call, even if it had another thread or task make that call."""
        child, last = self._child, self.last
        if child is None or not child._is_done():
            return last
        handed = child.latest() if child._is_for_parent else None
        return handed or (last if last is not None and last.asked else None)

    def called(self, ask: "Ask | None", request: bytes | None) -> None:
        unfinished = getattr(latest_ask.get(), "earlier_parts", ())
        for earlier in (self.last, self.latest() if self._child else None):
            if earlier is not None and earlier.is_open and earlier not in unfinished:
                watching.close(earlier, request)
        self.last, self._child = ask, None

    def end(self, error: BaseException | None) -> None:
        """Never raises."""
        self.is_over, self._future = True, None
        with suppress(Exception):
            if (ask := self.latest()) is None:
                return
            failure = error and outcomes.failure_by(ask, error)
            if failure:
                outcomes.report(ask, failure)
            # A cancelled task's call is kept, since its parent may now fail with a timeout.
            if not self._is_for_parent or (error and outcome_of(error) == "error"):
                self.last = self._child = None
                if not failure:
                    outcomes.settle(ask)


class ServerRequest(Work):
    """A request to a server. Its `with` block never raises."""

    def __init__(self, method: object, path: object) -> None:
        super().__init__()
        self.owner = owner_of(here())
        self.error: BaseException | None = None  # the latest that the framework has handled
        self._request = method, path
        self._token: Token[ServerRequest | None] | None = None

    def latest(self) -> "Ask | None":
        """Every call that is made for it counts, in whichever task."""
        return self.last

    def answered(self, status: int) -> None:
        if status >= 500 and (ask := self.last) is not None:
            self.last, error = None, sys.exception() or self.error
            failure = outcomes.failure_of_request(ask, error, *self._request, status)
            outcomes.report(ask, failure) if failure else outcomes.settle(ask)

    def __enter__(self) -> None:
        self._token = current_request.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(ValueError):  # it was entered in another context
            if self._token is not None:
                current_request.reset(self._token)
        self._token = self.error = self.owner = None
        self.end(None if error is None or "Disconnect" in class_name(type(error)) else error)


process = Work()
_works: "WeakKeyDictionary[Any, Work]" = WeakKeyDictionary()  # by task or thread


def note_call(ask: "Ask", request: bytes | None) -> None:
    """Called as a model call begins."""
    earlier = latest_ask.get()
    latest_ask.set(ask)
    if (tool := tool_run.running.get()) is not None:
        tool.has_called_a_model = True
    if earlier is not None and (earlier.holder, earlier.tool) == (ask.holder, ask.tool):
        watching.go_on(earlier, ask, request)
    if ask.tool is None:  # or it is a sub-agent, whose failure is that of its tool
        blamed = ask if outcomes.may_blame(ask) else None
        _work_of(owner_of(ask.holder), ask.holder[0]).called(blamed, request)
        if (serving := current_request.get()) is not None and not serving.is_over:
            serving.last = blamed


def _work_of(owner: Any, thread: int) -> Work:
    """It is hooked only now, so that a task or thread that calls no model pays nothing."""
    serving: ServerRequest | None = current_request.get()
    if serving is not None and not serving.is_over and serving.owner is owner:
        return serving
    if owner is None:
        return process
    if type(owner) is Job:
        owner.work = owner.work or Work(_work_of(owner.submitter(), owner.holder[0]), owner.future)
        return cast(Work, owner.work)
    if (work := _works.get(owner)) is None:
        if hasattr(owner, "_fut_waiter"):
            work = _hook_task(owner, thread)
        elif hasattr(owner, "_invoke_excepthook"):
            work = _hook_thread(owner)
        else:  # Trio passes a task's exception on to its thread, which cannot tell whose it was
            work = Work(_work_of(owner_of((thread, None)), thread))
            work.is_over, work._is_for_parent = True, work._is_for_parent and work.last is None
        _works[owner] = work
    return work


def _hook_task(task: Any, thread: int) -> Work:
    work = Work(_awaiting(task, thread))
    hook = partial(task.add_done_callback, partial(_task_ended, work), context=Context())
    if (loop := task.get_loop()) is sys.modules["asyncio"]._get_running_loop():
        hook()
    else:
        loop.call_soon_threadsafe(hook)
    return work


def _awaiting(task: Any, thread: int) -> Work | None:
    """The work that has only handed its own job to this task, by `asyncio.run` or `wait_for`."""
    for callback, _ in task._callbacks or ():
        function = callback.func if type(callback) is partial else callback
        name = getattr(function, "__name__", None)
        if name in ("_run_until_complete_cb", "done_cb"):  # asyncio's and uvloop's
            return _work_of(owner_of((thread, None)), thread)
        if name == "_release_waiter":
            for wake, _ in callback.args[0]._callbacks or ():
                return _work_of(wake.__self__, thread)
    return None


def _task_ended(work: Work, task: Any) -> None:
    # `exception()` would mark it as retrieved, and asyncio would no longer log it.
    work.end(sys.modules["asyncio"].CancelledError() if task.cancelled() else task._exception)


def _hook_thread(thread: Any) -> Work:
    work, excepthook = Work(), thread._invoke_excepthook

    def failed(thread: Any) -> None:
        work.end(None if isinstance(sys.exception(), SystemExit) else sys.exception())
        excepthook(thread)

    def ended() -> None:
        work.end(None)
        del thread._delete
        thread._delete()

    thread._invoke_excepthook, thread._delete = failed, ended
    return work


def _forget() -> None:
    process.last = process._child = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
