"""Wait on the relay while it holds a call or a tool. See the protocol's `hold.py`.

The steps are written once, as coroutines. For a caller that cannot await, none of them suspends.
"""

import socket
import sys
from collections.abc import Coroutine
from time import time
from typing import Any, Self, TypeVar

from msgspec import DecodeError, json

from agents_devtools._delivery.emitter import Emitter
from agents_devtools._stacks.holders import here, paused
from agents_devtools_protocol.hold import WAITS_FOR, Hello, Hold, Order

T = TypeVar("T")

_READ_BYTES = 256 * 1024


class Gone(Exception):
    """The relay does not answer."""


def at_once(steps: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        steps.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise RuntimeError("It has suspended")


def running_loop() -> Any:
    asyncio = sys.modules.get("asyncio")
    return asyncio and asyncio._get_running_loop()


class Line:
    """`ids` are those of the span that waits, as `span:waiting` has them."""

    def __init__(
        self, hold: Hold, hello: Hello, may_await: bool, emitter: Emitter, ids: dict[str, Any]
    ) -> None:
        hello.blocks_loop = not may_await and bool(running_loop())
        self._hold, self._hello, self._may_await = hold, hello, may_await
        self._emitter, self._ids = emitter, ids
        self._socket, self._unread, self._holder = socket.socket(), bytearray(), here()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        if self._holder in paused:
            paused.discard(self._holder)
            self._report({})

    async def ask(self, said: object = None) -> Order:
        """Say this, or else hello, and wait for what to send or for the answer. Raises Gone."""
        try:
            self._socket.settimeout(None)  # whatever default the program has set
            if said is None:
                self._socket.connect(("127.0.0.1", self._hold.port))
            self._socket.sendall(json.encode(said or self._hello) + b"\n")
            while (order := json.decode(await self._line(), type=Order)).pause:
                paused.add(self._holder)
                self._report({"waitingFor": WAITS_FOR})
        except (ConnectionError, DecodeError) as error:
            raise Gone from error
        return order

    async def _line(self) -> bytes:
        start = 0
        while (end := self._unread.find(b"\n", start)) < 0:
            start = len(self._unread)
            if not (data := await self._received()):
                raise Gone
            self._unread += data
        line, self._unread = bytes(self._unread[:end]), self._unread[end + 1 :]
        return line

    async def _received(self) -> bytes:
        if self._may_await and (loop := running_loop()):
            self._socket.setblocking(False)
            return await loop.sock_recv(self._socket, _READ_BYTES)  # type: ignore[no-any-return]
        if self._may_await and (trio := sys.modules.get("trio")):
            await trio.lowlevel.wait_readable(self._socket)
        return self._socket.recv(_READ_BYTES)

    def _report(self, reason: dict[str, str]) -> None:
        """Deferred, as the start of a model call is, which has to come first."""
        payload, now = self._ids | reason | {"stillMs": 0}, time() * 1000
        if self._ids:
            self._emitter.defer(lambda: self._emitter.send("span:waiting", payload, at=now), 0)
