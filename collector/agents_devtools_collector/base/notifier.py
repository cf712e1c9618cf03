"""Let coroutines wait for something that another thread changes."""

import asyncio
from collections.abc import Callable


class Notifier:
    """Create this on the event loop. Any thread may call `notify`."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._next = asyncio.Event()
        self._waiters = 0

    def notify(self) -> None:
        if self._waiters:
            try:
                self._loop.call_soon_threadsafe(self._wake)
            except RuntimeError:  # the loop has closed
                pass

    async def until(self, condition: Callable[[], object]) -> None:
        self._waiters += 1
        try:
            while not condition():
                await self._next.wait()
        finally:
            self._waiters -= 1

    def _wake(self) -> None:
        self._next.set()
        self._next = asyncio.Event()
