"""The demo runs slowly enough to watch. AGENTS_DEVTOOLS_DEMO_PACE scales its pauses."""

import asyncio
import os


def paced(seconds: float) -> float:
    return seconds * float(os.environ.get("AGENTS_DEVTOOLS_DEMO_PACE") or 1)


async def pause(seconds: float) -> None:
    await asyncio.sleep(paced(seconds))
