"""Watch one WebSocket to a model, as its library hands each message to or from the program."""

from _thread import allocate_lock
from contextlib import suppress

from agents_devtools._http.exchange import Attempt, begin
from agents_devtools._http.request import Header, Request
from agents_devtools._patching.integration import Integration
from agents_devtools._tracing.manual_span import ManualSpan
from agents_devtools._values.encoding import note_keys
from agents_devtools_protocol.wire.socket_calls import SocketCalls
from agents_devtools_protocol.wire.sockets import (
    CLEAN_CODES,
    is_responses,
    unread_span,
)


class SocketWatch:
    """A socket of the Responses API has a span for each response. Any other has one for all."""

    def __init__(self, integration: Integration, url: str, header: Header) -> None:
        self._integration, self._url, self._header = integration, url, header
        self._is_split = is_responses(url)
        self._calls: SocketCalls[Attempt] = SocketCalls(
            lambda body: begin(Request("POST", url, body, header))
        )
        self._span: ManualSpan | None = None
        self._first_use = allocate_lock()  # one thread may send while another receives
        self._fragments: list[bytes] = []

    def sent(self, data: str | bytes, is_last: bool = True) -> None:
        """`is_last` is false for a fragment of a message."""
        if not self._is_split:
            self._note_use()
            return
        self._fragments.append(_bytes_of(data))
        if is_last:
            fragments, self._fragments = self._fragments, []
            self._calls.sent(b"".join(fragments))

    def received(self, message: str | bytes) -> None:
        if self._is_split:
            self._calls.received(_bytes_of(message))
        else:
            self._note_use()

    def closed(self) -> None:
        """The program has closed it."""
        for attempt in self._calls.close():
            attempt.closed()
        if self._span is not None:
            self._span.finish()

    def lost(self, code: int, error: BaseException | None = None) -> None:
        """The server or the network has closed it. `error` is what the program gets for that."""
        is_clean = code in CLEAN_CODES
        error = error or ConnectionError(f"The WebSocket closed with code {code}")
        # The server's reason for closing may quote a key.
        note_keys(self._url, self._header)
        for attempt in self._calls.close():
            attempt.end(is_clean, None if is_clean else error)
        if self._span is not None:
            self._span.finish(None if is_clean else error)

    def _note_use(self) -> None:
        """The span starts with the first message, since a refused handshake costs nothing."""
        if self._first_use.acquire(blocking=False):
            name, model, attributes = unread_span(self._url)
            self._span = ManualSpan.begin(self._integration, name, "llm", model=model, **attributes)

    def __del__(self) -> None:
        with suppress(Exception):
            self.closed()  # the program dropped the socket


def _bytes_of(data: str | bytes) -> bytes:
    return data.encode(errors="replace") if isinstance(data, str) else bytes(data)
