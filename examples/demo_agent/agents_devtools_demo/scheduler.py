"""One-shot and recurring jobs. Cancel the returned task to cancel its schedule."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from agents_devtools import Hook

Job = Callable[[], Awaitable[object]]


def schedule(
    observability: Hook, job: Job, seconds: float, *, repeat: bool = False
) -> asyncio.Task[None]:
    reported = observability.schedule(
        job.__name__, delay=seconds, every=seconds if repeat else None
    )

    async def wait_and_run() -> None:
        while True:
            await asyncio.sleep(seconds)
            # `run` reports a failure, which must not cost a recurring job its next run.
            with suppress(Exception), reported.run():
                await job()
            if not repeat:
                return

    timer = asyncio.create_task(wait_and_run())
    timer.add_done_callback(lambda _: reported.cancel() if timer.cancelled() else None)
    return timer
