"""The relay's end of the connections on which calls and tools are held. See `hold.py`."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from cachetools import TTLCache
from msgspec import DecodeError, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.hold import Hello, Hold, Order, Sent

_MOST_EXPECTED, _EXPECTED_SECONDS = 10_000, 600


class Connection:
    def __init__(self, hello: Hello, writer: asyncio.StreamWriter) -> None:
        self.hello, self._writer = hello, writer
        self.sent: asyncio.Queue[Sent] = asyncio.Queue()

    def order(self, order: Order) -> None:
        self._writer.write(json.encode(order) + b"\n")


# A holder returns the last order for its program. It is cancelled if the program stops waiting.
Holder = Callable[[Connection], Coroutine[Any, Any, Order]]


class HoldServer:
    def __init__(self) -> None:
        self._port = 0
        self._expected: TTLCache[str, Holder] = TTLCache(_MOST_EXPECTED, _EXPECTED_SECONDS)
        self._open: set[asyncio.StreamWriter] = set()

    def expect(self, holder: Holder) -> Hold:
        self._expected[key := secrets.token_hex(16)] = holder
        return Hold(self._port, key)

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        server = await asyncio.start_server(
            self._serve, "127.0.0.1", 0, limit=2 * limits.HISTORY_BYTES, backlog=1024
        )
        self._port = server.sockets[0].getsockname()[1]
        try:
            yield
        finally:
            server.close()
            for writer in self._open:
                writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._open.add(writer)
        try:
            with suppress(DecodeError, ConnectionError, asyncio.CancelledError):
                hello = json.decode(await reader.readline(), type=Hello)
                if holder := self._expected.pop(hello.key, None):
                    await _held(holder, Connection(hello, writer), reader)
        finally:
            self._open.discard(writer)
            writer.close()


async def _held(holder: Holder, conn: Connection, reader: asyncio.StreamReader) -> None:
    async def listen() -> None:
        with suppress(DecodeError, ConnectionError, ValueError):
            while True:
                conn.sent.put_nowait(json.decode(await reader.readline(), type=Sent))
        holding.cancel()

    holding, listening = asyncio.create_task(holder(conn)), asyncio.create_task(listen())
    try:
        conn.order(await holding)
    finally:
        listening.cancel()
