"""Follow the jobs of pools, and let a child deliver before it is killed."""

import sys
from _thread import get_ident
from functools import partial
from time import monotonic, sleep
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import Function
from agents_devtools._delivery import backlog
from agents_devtools._delivery.outbox import own_event
from agents_devtools._delivery.transport import Transport
from agents_devtools._patching.integration import Integration
from agents_devtools._program.context import Job
from agents_devtools._stacks.holders import Holder, held, here, jobs

_JOB = "_agents_devtools_job"
_POLL_SECONDS = 0.002
_TOGETHER_SECONDS = 0.05  # kills this close together share one timeout
_AT_ONCE_SECONDS = 0.0005  # in a gap this short, a child cannot have been given more work
_KILLED = "a child process was killed with events unsent"


def install(integration: Integration, module: ModuleType) -> None:
    match module.__name__:
        case "concurrent.futures.thread":
            with integration.optional("what a job in a pool is part of"):
                integration.before(module._WorkItem, "__init__", _note_submitter)
                integration.patch(module._WorkItem, "run", _running_item)
        case "anyio._backends._asyncio":
            with integration.optional("where a job in a pool waits"):
                integration.patch(module.AsyncIOBackend, "run_sync_in_worker_thread", _submitting)
        case "concurrent.futures.process" | "multiprocessing.pool":
            with integration.optional("the failure of a job in another process"):
                # A worker sends a job's exception to its parent in one of these.
                carrier = (
                    vars(module).get("ExceptionWithTraceback") or module._ExceptionWithTraceback
                )
                integration.before(carrier, "__init__", lambda _, error, *__: _end_work(error))
        case _:
            with integration.optional("the last events of a child that is killed"):
                _watch_children(integration, module)


def _note_submitter(item: Any, *_: Any, **__: Any) -> None:
    setattr(item, _JOB, Job())


def _running_item(original: Function) -> Function:
    def run(item: Any, *args: Any, **kwargs: Any) -> Any:
        if job := getattr(item, _JOB, None):
            job.begin(getattr(item, "future", None))
        try:
            return original(item, *args, **kwargs)
        finally:
            if job:
                job.end()
            del item  # a failure's traceback must not hold it, as in the original

    return run


def _end_work(error: BaseException | None) -> None:
    # Only a model call loads that module, and most processes make none.
    if work := sys.modules.get("agents_devtools._program.work"):
        work.process.end(error)


def _in_child(integration: Integration, child: Any, *_: Any, **__: Any) -> None:
    """`multiprocessing` catches a child's exception, so it never ends the process."""
    child.run = integration.around(_ChildsWork)(child.run)


class _ChildsWork:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _end_work(error)


def _submitting(original: Function) -> Function:
    """AnyIO has a thread pool of its own."""

    async def submit(backend: Any, func: Function, *args: Any, **kwargs: Any) -> Any:
        return await original(backend, _as_job(func, here()) if held else func, *args, **kwargs)

    return submit


def _as_job(function: Function, submitter: Holder) -> Function:
    def job(*args: Any) -> Any:
        jobs[get_ident()] = submitter, None
        try:
            return function(*args)
        finally:
            jobs.pop(get_ident(), None)

    return job


def _watch_children(integration: Integration, module: ModuleType) -> None:
    """Pools, `Process.terminate` and the end of daemon processes all go through `Popen`."""
    if module.__name__ == "multiprocessing.process":
        backlog.choose_prefix()
        integration.before(module.BaseProcess, "_bootstrap", partial(_in_child, integration))
        return
    wait: _DeliveryWait | None = None

    def let_deliver(child: Any) -> None:
        nonlocal wait
        transport, path = integration.emitter.transport, backlog.path_of(child.pid)
        if transport is not None and path and child.returncode is None:
            if wait is None or monotonic() - wait.ended_at > _TOGETHER_SECONDS:
                wait = _DeliveryWait(transport)
            wait.for_child(path)

    def killing(original: Function) -> Function:
        def kill(child: Any) -> Any:
            try:
                integration.guard(let_deliver)(child)
            finally:  # also after Ctrl-C
                original(child)
                integration.guard(_report_the_rest)(integration.emitter.transport, child.pid)
                if wait is not None:
                    wait.ended_at = monotonic()

        return kill

    for name in ("terminate", "kill"):
        integration.patch(module.Popen, name, killing)


class _DeliveryWait:
    """Waits for the events that children had queued when the program began to kill them."""

    def __init__(self, transport: Transport) -> None:
        self.ended_at = monotonic()
        self._began = self._cutoff = backlog.now()
        self._timeout = transport.idle_timeout()

    def for_child(self, path: str) -> None:
        if monotonic() - self.ended_at > _AT_ONCE_SECONDS:
            self._cutoff = backlog.now()
        seen = None
        try:
            while (state := backlog.read(path)) and state.holds_events_before(self._cutoff):
                if state != seen and max(state) > self._began:  # the child has made progress
                    seen = state
                    self._timeout.renew()
                # If the collector is idle and nothing comes, it is the child that hangs.
                if not self._timeout.has_time_left(only_if_busy=True):
                    break
                sleep(_POLL_SECONDS)
        finally:
            self._timeout.close()


def _report_the_rest(transport: Transport | None, pid: int) -> None:
    if (path := backlog.path_of(pid)) and (state := backlog.read(path)):
        backlog.remove(path)
        if transport is not None and state.holds_events_before(backlog.now()):
            transport.put(own_event("devtools:dropped", {"reasons": {_KILLED: None}, "pid": pid}))
