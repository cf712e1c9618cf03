"""Pools: which thread does whose job, and a moment for a pool's processes to send their events."""

from _thread import get_ident
from time import sleep
from types import ModuleType
from typing import Any

from agents_devtools._integration import Function, Integration
from agents_devtools._stacks.holders import Holder, held, here, jobs

_GIVER = "_agents_devtools_giver"
_GRACE_SECONDS, _MOST_GRACES = 0.15, 5


def install(integration: Integration, module: ModuleType) -> None:
    with integration.optional("where a job in a pool waits"):
        if module.__name__ == "multiprocessing.pool":
            _delay_terminate(integration, module.Pool)
        elif module.__name__ == "concurrent.futures.thread":
            integration.before(module._WorkItem, "__init__", _note_giver)
            integration.patch(module._WorkItem, "run", _running_item)
        else:
            integration.patch(module.AsyncIOBackend, "run_sync_in_worker_thread", _giving)


def _note_giver(item: Any, *_: Any, **__: Any) -> None:
    setattr(item, _GIVER, here())


def _running_item(original: Function) -> Function:
    def run(item: Any, *args: Any, **kwargs: Any) -> Any:
        if giver := getattr(item, _GIVER, None):
            jobs[get_ident()] = giver, getattr(item, "future", None)
        try:
            return original(item, *args, **kwargs)
        finally:
            jobs.pop(get_ident(), None)
            del item  # a failure's traceback must not hold it, as in the original

    return run


def _giving(original: Function) -> Function:
    """Of AnyIO, whose pool is its own."""

    async def give(backend: Any, func: Function, *args: Any, **kwargs: Any) -> Any:
        return await original(backend, _as_job(func, here()) if held else func, *args, **kwargs)

    return give


def _as_job(function: Function, giver: Holder) -> Function:
    def job(*args: Any) -> Any:
        jobs[get_ident()] = giver, None
        try:
            return function(*args)
        finally:
            jobs.pop(get_ident(), None)

    return job


def _delay_terminate(integration: Integration, pool: type) -> None:
    """`with Pool()` kills its workers as soon as their results are in, before their last events."""
    graces = [_GRACE_SECONDS] * _MOST_GRACES

    def wait(ending: Any) -> None:
        if graces and ending._state == "RUN" and type(ending) is pool:
            sleep(graces.pop())

    integration.before(pool, "terminate", wait)
