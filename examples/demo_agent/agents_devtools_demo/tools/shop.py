"""The shop's sample database."""

import asyncio
import sqlite3
import threading
from pathlib import Path
from typing import Any

from agents_devtools_demo.database import transaction

MAX_ROWS = 50
_MAX_VALUE_BYTES = 10_000
_SAMPLE = Path(__file__).parent.parent / "data" / "shop.sql"
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class Shop:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            with transaction(path) as database:
                database.executescript(_SAMPLE.read_text(encoding="utf-8"))

    async def read(self, query: str, *parameters: object) -> list[dict[str, Any]]:
        """Run SQL that may come from the model. SQLite itself refuses all but reading."""
        abandoned = threading.Event()

        def fetch() -> list[sqlite3.Row]:
            with transaction(self.path) as database:
                database.set_authorizer(_allow_only_reading)
                database.set_progress_handler(abandoned.is_set, 1000)
                database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
                return database.execute(query, parameters).fetchmany(MAX_ROWS + 1)

        try:
            rows = await asyncio.to_thread(fetch)
        finally:
            abandoned.set()  # a timeout ends the wait, and this ends the query
        if len(rows) > MAX_ROWS:
            raise ValueError(f"More than {MAX_ROWS} rows. Add a limit, or aggregate.")
        return [dict(row) for row in rows]

    async def product(self, product_id: str) -> dict[str, Any]:
        rows = await self.read("select id, name, price from products where id = ?", product_id)
        if not rows:
            raise LookupError(f"The catalogue has no {product_id}.")
        return rows[0]

    def refund(self, order_id: int) -> int:
        """The amount that was paid back."""
        with transaction(self.path) as database:
            order = database.execute("select * from orders where id = ?", [order_id]).fetchone()
            if order is None or order["status"] == "refunded":
                raise LookupError(f"Order {order_id} does not exist, or is already refunded.")
            database.execute("update orders set status = 'refunded' where id = ?", [order_id])
            return int(order["paid"])


def _allow_only_reading(action: int, *details: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
