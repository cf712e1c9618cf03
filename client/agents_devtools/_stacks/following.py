"""Extend a waiting task's stack into the tasks and pool threads that it is waiting for."""

import sys
from _weakref import ReferenceType, ref
from collections.abc import Iterator
from functools import partial
from itertools import islice
from types import FrameType, FunctionType, MethodType
from typing import Any

from agents_devtools._stacks import frames
from agents_devtools._stacks.holders import Holder, jobs, loops
from agents_devtools._stacks.places import StackEntry, own_path
from agents_devtools._values.walk import closure_of

_MOST_HOPS, _MOST_BRANCHES = 12, 8
_JOINS_TASKS = ("__aexit__", "_aexit", "_wait", "wait_for", "_wait_for_one", "_cancel_and_wait")
_JOINS_JOBS = ("result", "exception", "wait", "as_completed", "shutdown")


class Trail:
    """A stack, and the futures that its tasks were parked on."""

    __slots__ = ("parked", "stack")

    def __init__(self) -> None:
        self.stack: list[StackEntry] = []
        self.parked: list[tuple[ReferenceType[Any], ReferenceType[Any]]] | None = []

    def still_holds(self) -> bool:
        """True if no task has moved. Comparing futures is far quicker than reading stacks."""
        for task, future in self.parked or ():
            awaited = getattr(task(), "_fut_waiter", None)
            if awaited is None or awaited is not future():
                return False
        return bool(self.parked)


class Follower:
    """Reads stacks during one look at the process, and caches them for that look."""

    def __init__(self) -> None:
        self._tops: dict[int, FrameType] | None = None
        self._threads: dict[int, list[StackEntry]] = {}
        self._joined: dict[int, dict[int, list[Any]]] = {}  # waiting tasks, by loop and future

    def release_frames(self) -> None:
        """Call before the program runs again, since a frame keeps its variables alive."""
        self._tops = None

    def of_thread(self, thread: int) -> list[StackEntry]:
        if thread not in self._threads:
            self._tops = self._tops or frames.tops_of_threads()
            self._threads[thread] = frames.beneath(self._tops.get(thread))
        return self._threads[thread]

    def trail_of(self, holder: Holder) -> Trail:
        """Its stack is empty if the holder has ended."""
        thread, task = holder[0], holder[1] and holder[1]()
        trail = Trail()
        if holder[1] is None:
            self._into_thread(trail, thread, 0)
        elif hasattr(type(task), "gr_frame"):
            trail.stack = frames.of_greenlet(task) or (self.of_thread(thread) if task else [])
        elif task is not None:
            self._into_task(trail, thread, task, 0)
        return trail

    def _into_thread(self, trail: Trail, thread: int, hops: int) -> None:
        trail.stack += (stack := self.of_thread(thread))
        trail.parked = None
        if hops < _MOST_HOPS and any(_joins_jobs(code) for code, _ in stack[-5:]):
            for worker, (submitter, _) in jobs.copy().items():
                if submitter[0] == thread != worker:
                    return self._into_thread(trail, worker, hops + 1)
        is_at_rest = any(code.co_name == "_run_once" for code, _ in stack[-2:])
        if not hops and is_at_rest and (loop := thread in loops and loops[thread]()):
            for task in self._joined_by(loop).get(id(loop), ())[:1]:
                self._into_task(trail, thread, task, hops + 1)
        return None

    def _into_task(self, trail: Trail, thread: int, task: Any, hops: int) -> None:
        is_asyncio = hasattr(task, "_fut_waiter")
        awaited = task._fut_waiter if is_asyncio else None
        stack = frames.of_coroutine(task.get_coro() if is_asyncio else task.coro)
        if stack is None:
            return self._into_thread(trail, thread, hops)
        trail.stack += stack
        if awaited is None:
            trail.parked = None
        elif trail.parked is not None:
            trail.parked.append((ref(task), ref(awaited)))
        if stack and hops < _MOST_HOPS:
            self._into_branch(trail, thread, self._branches(task, awaited, stack[-1]), hops + 1)
        return None

    def _into_branch(self, trail: Trail, thread: int, branches: list[Any], hops: int) -> None:
        """Follow the first branch that has user code. A branch is a task or a thread's id."""
        chosen = None
        for branch in branches[:_MOST_BRANCHES]:
            tried = Trail()
            if type(branch) is int:
                self._into_thread(tried, branch, hops)
            else:
                self._into_task(tried, thread, branch, hops)
            chosen = chosen or tried
            if any(own_path(code.co_filename) for code, _ in tried.stack):
                chosen = tried
                break
        if chosen is not None:
            trail.stack += chosen.stack
            is_parked = trail.parked is not None and chosen.parked is not None
            trail.parked = [*(trail.parked or ()), *(chosen.parked or ())] if is_parked else None

    def _branches(self, task: Any, awaited: Any, innermost: StackEntry) -> list[Any]:
        if awaited is None:  # Trio's task, or one that is about to run
            nurseries = getattr(task, "_child_nurseries", None)
            is_closing = nurseries and innermost[0].co_name == "_async_yield"
            is_waiting = is_closing and getattr(nurseries[-1], "_parent_waiting_in_aexit", False)  # type: ignore[index]
            return list(nurseries[-1]._children) if is_waiting else []  # type: ignore[index]
        futures = list(islice(_gathered_by(awaited), _MOST_BRANCHES))
        tasks = [one for one in futures if hasattr(one, "_fut_waiter")]
        if not tasks:  # `shield` keeps its task in a callback of the future that it gives
            tasks = [one for one in _woken_by(_callbacks_of(awaited)) if type(one) is type(task)]
        if not tasks and innermost[0].co_name in _JOINS_TASKS:
            tasks = self._joined_by(task.get_loop()).get(id(awaited), [])
        ids = set(map(id, futures))
        return tasks + [
            worker
            for worker, (submitter, future) in jobs.copy().items()
            if (submitter[1] and submitter[1]() is task and future is None)
            or not ids.isdisjoint(map(id, _reached_from(getattr(future, "_done_callbacks", ()))))
        ]

    def _joined_by(self, loop: Any) -> dict[int, list[Any]]:
        """For each future, the tasks whose end completes it.

        Task groups, `wait` and `wait_for` park on such futures. The main task is under the loop's
        id.
        """
        if id(loop) not in self._joined:
            joined = self._joined[id(loop)] = {}
            for task in sys.modules["asyncio"].all_tasks(loop):
                callbacks = _callbacks_of(task)
                is_main = any(_is_named(one, "_run_until_complete_cb") for one in callbacks)
                for one in [loop] if is_main else _reached_from(callbacks):
                    joined.setdefault(id(one), []).append(task)
            for tasks in joined.values():
                tasks.sort(key=id)  # so that each look picks the same task
        return self._joined[id(loop)]


def _gathered_by(future: Any) -> Iterator[Any]:
    if not future.done():
        if children := getattr(future, "_children", None):
            for child in children:
                yield from _gathered_by(child)
        else:
            yield future


def _callbacks_of(future: Any) -> list[Any]:
    return [callback for callback, _ in future._callbacks or ()]


def _is_named(callback: object, name: str) -> bool:
    return type(callback) is FunctionType and callback.__name__ == name


def _reached_from(callbacks: Any) -> list[object]:
    """What the callbacks wake, even through other futures such as a `gather` in a `wait_for`."""
    asyncio = sys.modules.get("asyncio")
    found = {id(one): one for one in _woken_by(callbacks)}
    for one in (reached := list(found.values())):
        if asyncio and type(one) in (asyncio.Future, asyncio.tasks._GatheringFuture):
            further = {id(it): it for it in _woken_by(_callbacks_of(one)) if id(it) not in found}
            found |= further
            reached += further.values()
    return reached


def _woken_by(callbacks: Any) -> Iterator[object]:
    """The objects that asyncio's and AnyIO's callbacks refer to. The user's are not inspected."""
    for callback in list(callbacks):
        function = callback.func if type(callback) is partial else callback
        function = function.__func__ if type(function) is MethodType else function
        if type(function) is not FunctionType or not _is_of_a_loop(function.__module__):
            continue
        bound = (*getattr(callback, "args", ()), getattr(callback, "__self__", None))
        for one in (*bound, *closure_of(function)):
            is_group = _is_of_a_loop(type(one).__module__)
            yield (is_group and getattr(one, "_on_completed_fut", None)) or one


def _is_of_a_loop(module: str | None) -> bool:
    return (module or "").startswith(("asyncio.", "anyio."))


def _joins_jobs(code: Any) -> bool:
    return code.co_name in _JOINS_JOBS and "concurrent" in code.co_filename
