"""A tool with a deadlock, for the scenario `hang`."""

import asyncio
from typing import Any

from agents_devtools_demo.tools.toolbox import Arguments
from agents_devtools_demo.turn import Turn


class Reserve(Arguments):
    """Put one item of a product aside."""

    product: str


class Reservations:
    def __init__(self) -> None:
        self.stock_lock = asyncio.Lock()
        self.reserved: list[str] = []

    async def reserve(self, given: Reserve, turn: Turn) -> dict[str, Any]:
        async with self.stock_lock:
            self.reserved.append(given.product)
            return {"reserved": await self.count_reserved()}  # holds stock_lock

    async def count_reserved(self) -> int:
        async with self.stock_lock:  # the bug: its caller already holds it
            return len(self.reserved)
