"""The thread or task that each open span runs in: its holder. Every span runs this code."""

from _thread import get_ident
from _weakref import ReferenceType, ref  # `weakref` is slower to import
from sys import modules
from typing import Any

# A thread's id, and its task or greenlet. The reference is weak, so a dropped task can be freed.
Holder = tuple[int, "ReferenceType[Any] | None"]

held: dict[Any, Holder] = {}  # the holder of each open span
paused: set[Holder] = set()  # those that wait at a breakpoint
loops: "dict[int, ReferenceType[Any]]" = {}  # the event loops of open spans, by their thread

# For each busy thread of a pool: who submitted its job, and that job's future.
jobs: dict[int, tuple[Holder, Any]] = {}


def here() -> Holder:
    thread = get_ident()
    try:
        if "asyncio" in modules and (loop := modules["asyncio"]._get_running_loop()) is not None:
            loops[thread] = ref(loop)
            return thread, ref(modules["asyncio"].current_task(loop))
        if "trio" in modules or "gevent" in modules:
            return thread, ref(_other_task())
    except Exception:  # there is no current task, or the library is still being imported
        pass
    return thread, None


def _other_task() -> Any:
    try:
        return modules["trio"].lowlevel.current_task()
    except (KeyError, RuntimeError):
        return modules["gevent"].getcurrent()
