"""Serve the taps of `run --tap`, and send what they record to the command's collector."""

import asyncio
import io
import os
import socket
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp
from msgspec import Raw, json

from agents_devtools_collector.base.forwarding import serving_on
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.web.tap import make_tap, parse_target
from agents_devtools_protocol import ATTEMPT_HEADER, Batch, limits

_RETRY_SECONDS, _LAST_SECONDS = 0.25, 10
_KEEP_ALIVE_SECONDS = 365 * 24 * 3600
_PASSING = (408, 429, 503)


@asynccontextmanager
async def tapping(
    listeners: Mapping[str, socket.socket], rerun: Rerun | None, launch: str, url: str, token: str
) -> AsyncIterator[None]:
    """`listeners` are by the server that each stands in for, and `url` is the collector's. At the
    end, calls that are still open are cut off, and every event has been delivered."""
    # The collector takes us for dead if our one connection closes.
    connector = aiohttp.TCPConnector(keepalive_timeout=_KEEP_ALIVE_SECONDS)
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
        sender = _Sender(session, launch, url, token)
        stack.push_async_callback(sender.finish)
        for server, listener in listeners.items():
            tap = make_tap(parse_target(server), sender.put, rerun)
            await stack.enter_async_context(serving_on(listener, tap))
        yield


class _Sender:
    """Delivers as a process of the launch does, since the collector may be another process's.
    No call waits for it."""

    def __init__(self, session: aiohttp.ClientSession, launch: str, url: str, token: str) -> None:
        self._session, self._url, self._query = session, f"{url}/ingest", {"token": token}
        self._id = launch + os.urandom(8).hex()
        self._queue: deque[tuple[int, bytes]] = deque()  # each event, with its counter
        self._counter = self._bytes = 0
        self._has_more, self._is_finishing = asyncio.Event(), False
        self._task = asyncio.create_task(self._deliver())

    def put(self, batch: ParsedBatch) -> None:
        for envelope in batch.envelopes:
            # The collector counts a dropped event by the gap in the counters.
            if self._bytes < limits.CLIENT_BURST_BYTES:
                self._queue.append((self._counter, event := json.encode(envelope)))
                self._bytes += len(event)
            self._counter += 1
        self._has_more.set()

    async def finish(self) -> None:
        self._is_finishing = True
        self._has_more.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._task, _LAST_SECONDS)

    async def _deliver(self) -> None:
        while self._queue or not self._is_finishing:
            if not self._queue:
                self._has_more.clear()
                await self._has_more.wait()
                continue
            body, attempt = self._next_batch(), 1
            while not await self._post(body, attempt):
                if self._is_finishing and attempt > 1:
                    return
                attempt += 1
                await asyncio.sleep(_RETRY_SECONDS)

    def _next_batch(self) -> bytes:
        first, room = self._queue[0][0], limits.CLIENT_BATCH_BYTES
        events: list[Raw] = []
        while self._queue and self._queue[0][0] == first + len(events):
            room -= len(event := self._queue[0][1])
            if events and (room < 0 or len(events) == limits.BATCH_EVENTS):
                break
            self._queue.popleft()
            self._bytes -= len(event)
            events.append(Raw(event))
        queued = self._counter - first - len(events)
        return json.encode(
            Batch(v=1, sender=self._id, first=first, held=True, queued=queued, events=events)
        )

    async def _post(self, body: bytes, attempt: int) -> bool:
        """False if it has to be sent again. The collector stores a repeat only once."""
        headers = {"Content-Type": "application/json", ATTEMPT_HEADER: str(attempt)}
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._session.post(
                self._url, params=self._query, data=io.BytesIO(body), headers=headers
            ) as reply:
                await reply.read()
                return reply.status not in _PASSING
        return False
