"""Start and end processes in good order."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


async def run_python(module: str, *arguments: str) -> tuple[int, str]:
    """Its exit status, and what it printed."""
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", module, *arguments),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,  # so Ctrl-C reaches it only through us
    )
    try:
        output, _ = await child.communicate()
        return await child.wait(), output.decode(errors="replace").strip()
    finally:
        with suppress(ProcessLookupError):
            child.terminate()
        await child.communicate()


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
