"""Take a busy sender's batches straight from its connection.

aiohttp needs longer for a request than we need to store fifty events. A sender repeats the same
head for each batch, except for the length. So once the guard and the route have passed a request,
its repeats need neither, nor a parser. Any other bytes go to aiohttp, which also makes every
reply but 204.
"""

import asyncio
import time
from collections.abc import Callable
from wsgiref.handlers import format_date_time

from aiohttp import HttpVersion11, web

from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.web.receiving import note_cut_short
from agents_devtools_collector.web.state import STATE
from agents_devtools_protocol import limits

_SECONDS = 1.0  # then aiohttp has the connection again, and times out a body that has stalled
_MOST_BYTES = 2 * limits.CLIENT_BATCH_BYTES
_MOST_DIGITS = len(str(_MOST_BYTES))
_NEED_AIOHTTP = ("Origin", "Expect", "Upgrade", "Content-Encoding", "Transfer-Encoding")

# It stores a body, or returns None to leave it to aiohttp.
Take = Callable[[bytes], ParsedBatch | None]


def take_repeats(request: web.Request, take: Take) -> None:
    """Call as the handler returns."""
    connection = request.transport
    # Pipelined requests wait there, and must not be overtaken.
    is_last = not getattr(request.protocol, "_messages", True)
    is_plain = "Content-Length" in request.headers and not any(
        name in request.headers for name in _NEED_AIOHTTP
    )
    stays_open = request.keep_alive and request.version == HttpVersion11
    is_aiohttps = connection and connection.get_protocol() is request.protocol
    if connection and is_aiohttps and is_last and is_plain and stays_open:
        connection.set_protocol(_Shortcut(request, connection, take))


class _Shortcut(asyncio.Protocol):
    def __init__(self, request: web.Request, connection: asyncio.Transport, take: Take) -> None:
        self._state, self._aiohttp = request.app[STATE], request.protocol
        self._connection, self._take = connection, take
        self._before, self._after = _around_the_length(request)
        date = format_date_time(time.time()).encode()
        self._reply = b"HTTP/1.1 204 No Content\r\nDate: %b\r\n\r\n" % date
        self._chunks: list[bytes] = []
        self._size = 0
        self._body_start = self._end = 0  # among the bytes of the chunks
        self._timer = asyncio.get_running_loop().call_later(_SECONDS, self._give_back)

    def data_received(self, data: bytes) -> None:
        self._chunks.append(data)
        self._size += len(data)
        self._state.bytes_arriving += len(data)
        is_repeat = len(self._chunks) > 1 or self._read_head(data)
        if not is_repeat or self._size > self._end or self._is_too_much():
            self._give_back()
        elif self._size == self._end:
            if batch := self._take(self._body()):
                self._let_go()
                self._connection.write(self._reply)
                del batch  # only now, so that the sender does not wait while its events are freed
            else:
                self._give_back()

    def connection_lost(self, error: Exception | None) -> None:
        if self._chunks and (live := self._state.live):
            note_cut_short(live, self._body())
        self._let_go()
        self._give_back()
        self._aiohttp.connection_lost(error)

    def pause_writing(self) -> None:
        self._give_back()
        self._aiohttp.pause_writing()

    def _read_head(self, data: bytes) -> bool:
        start = len(self._before)
        end = data.find(self._after, start, start + _MOST_DIGITS + len(self._after))
        if end < 0 or not data.startswith(self._before) or not data[start:end].isdigit():
            return False
        self._body_start = end + len(self._after)
        self._end = self._body_start + int(data[start:end])
        return self._end <= _MOST_BYTES

    def _is_too_much(self) -> bool:
        return self._state.bytes_arriving > limits.ARRIVING_BYTES

    def _body(self) -> bytes:
        return b"".join([memoryview(self._chunks[0])[self._body_start :], *self._chunks[1:]])

    def _let_go(self) -> None:
        self._state.bytes_arriving -= self._size
        self._chunks, self._size = [], 0

    def _give_back(self) -> None:
        self._timer.cancel()
        unread = b"".join(self._chunks)
        self._let_go()
        self._connection.set_protocol(self._aiohttp)
        if unread:
            self._aiohttp.data_received(unread)


def _around_the_length(request: web.Request) -> tuple[bytes, bytes]:
    """The request's head, before and after the digits of its Content-Length."""
    lines = [b"POST %b HTTP/1.1" % request.raw_path.encode(errors="surrogateescape")]
    for name, value in request.raw_headers:
        lines.append(b"%b: %b" % (name, b"\n\n" if name.lower() == b"content-length" else value))
    before, _, after = b"\r\n".join([*lines, b"", b""]).partition(b"\n\n")
    return before, after
