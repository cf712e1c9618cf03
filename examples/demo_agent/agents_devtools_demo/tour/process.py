"""End a process in good order."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run_until_stopped(work: Coroutine[Any, Any, T]) -> T | None:
    """Ctrl-C or SIGTERM cancels `work`, once: both often come, and must not cut its clean-up."""

    async def main() -> T | None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

        def stop(*_: object) -> None:
            if not task.done():
                loop.call_soon_threadsafe(lambda: task.cancelling() or task.cancel())

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    return asyncio.run(main())
