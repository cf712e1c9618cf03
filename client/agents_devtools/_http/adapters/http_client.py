"""http.client, which carries urllib, urllib3, requests and botocore.

They read a response in many ways, but always through its file, so that is what we watch.
"""

from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from functools import partial
from io import BytesIO
from types import ModuleType
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from agents_devtools._base.wrappers import Function, drop_own_frame
from agents_devtools._http.request import Request, header_in, is_held
from agents_devtools._http.retry_scope import watch_retry_loop
from agents_devtools._http.sending import begin, step_for
from agents_devtools._patching.integration import Integration
from agents_devtools_protocol import TICKET_HEADER
from agents_devtools_protocol.hold import BREAKS, Sent
from agents_devtools_protocol.wire.billed import may_be_billed

if TYPE_CHECKING:
    from agents_devtools._http.relay import Relay, Ticket

_awaited: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # each connection's attempt
# In a replay, set while urllib3 sends a request that the relay has been asked about.
_pool_tickets: ContextVar[list[Any] | None] = ContextVar("agents_devtools_tickets", default=None)


def _url_at(connection: Any, url: str) -> str:
    if not url.startswith("/"):  # a request to a proxy has the whole URL already
        return url
    host = connection._tunnel_host or connection.host
    port = connection._tunnel_port or connection.port
    host = f"[{host}]" if ":" in host else host
    place = host if port in (None, connection.default_port) else f"{host}:{port}"
    return f"{'https' if connection.default_port == 443 else 'http'}://{place}{url}"


def _request_of(method: str, url: str, body: object, headers: Any) -> Request:
    return Request(method, url, body, header_in((headers or {}).items()))


class _BodyDecoder:
    """Removes HTTP/1.1's chunked encoding, and ends the attempt when the body is complete."""

    def __init__(self, attempt: Any, response: Any) -> None:
        self.attempt = attempt
        self._is_chunked = bool(response.chunked)
        self._left: int | None = 0 if self._is_chunked else response.length
        self._line = b""

    def take(self, data: bytes, is_eof: bool) -> None:
        place = 0
        while place < len(data):
            if self._left is None or self._left > 0:
                chunk = data[place:] if self._left is None else data[place : place + self._left]
                place += len(chunk)
                self.attempt.feed(chunk)
                self._left = self._left and self._left - len(chunk)
                if self._left == 0 and not self._is_chunked:
                    self.attempt.end(True)
                    return
            else:
                end = data.find(b"\n", place) + 1 or len(data)
                self._line, place = self._line + data[place:end], end
                if self._line.endswith(b"\n"):
                    size, self._line = self._line.partition(b";")[0].strip(), b""
                    self._left = int(size, 16) if size else 0
                    if size and not self._left:
                        self.attempt.end(True)
                        return
        if is_eof:
            is_whole = self._left is None
            cut = ConnectionError("The connection closed before the reply was complete")
            self.attempt.end(is_whole, None if is_whole else cut)


class _FileTee:
    """Copies what is read from a response's file. It patches the file, so its identity stays."""

    def __init__(self, file: Any, body: _BodyDecoder, take: Callable[[bytes, bool], None]) -> None:
        self._file, self._attempt, self._take = file, body.attempt, take
        self._read, self._read1, self._readline = file.read, file.read1, file.readline
        self._readinto, self._close = file.readinto, file.close
        file.read, file.read1, file.readline = self.read, self.read1, self.readline
        file.readinto, file.close = self.readinto, self.close

    def _through(self, read: Function, argument: Any) -> Any:
        try:
            return read(argument)
        except BaseException as error:
            self._attempt.end(False, error)
            raise

    def read(self, size: int | None = -1) -> Any:
        data = self._through(self._read, size)
        if data is not None:
            self._take(data, size is None or size < 0 or len(data) < size)
        return data

    def read1(self, size: int = -1) -> Any:
        data = self._through(self._read1, size)
        self._take(data, not data and size != 0)
        return data

    def readline(self, size: int | None = -1) -> Any:
        data = self._through(self._readline, size)
        self._take(data, not data and size != 0)
        return data

    def readinto(self, buffer: Any) -> Any:
        size = self._through(self._readinto, buffer)
        if size is not None:
            self._take(bytes(memoryview(buffer)[:size]), not size and len(buffer) > 0)
        return size

    def close(self) -> None:
        """Every response closes its file in the end, so the reference cycle is broken here."""
        file = self._file
        try:
            del file.read, file.read1, file.readline, file.readinto, file.close
        except AttributeError:  # it has been closed before
            pass
        self._attempt.closed()
        self._close()


def _begin(
    connection: Any, method: str, url: str, body: Any = None, headers: Any = None, *_: Any,
    **__: Any,
) -> Any:  # fmt: skip
    if _awaited and connection in _awaited:
        return None
    attempt: Any = None
    if may_be_billed(method, connection._tunnel_host or connection.host, url.partition("?")[0]):
        attempt = begin(_request_of(method, _url_at(connection, url), body, headers))
    if attempt := attempt or step_for(method, partial(_url_at, connection, url)):
        _awaited[connection] = attempt
    return attempt


def _beginning(integration: Integration, skipped: int) -> Callable[[Function], Function]:
    """Wrap a method that sends. Its connection argument comes after `skipped` others."""
    begin, from_memory = integration.guard(_begin), integration.guard(_answered_from_memory)

    def wrap(original: Function) -> Function:
        def request(*args: Any, **kwargs: Any) -> Any:
            attempt = begin(*args[skipped:], **kwargs)
            try:
                if attempt is None:
                    return original(*args, **kwargs)
                with attempt:
                    response = original(*args, **kwargs)
            except BaseException as error:
                if attempt is not None:
                    _awaited.pop(args[skipped], None)
                drop_own_frame(error)
                raise
            if response is not None and _awaited.pop(args[skipped], None):
                from_memory(attempt, response)
            return response

        return request

    return wrap


def _take_awaited(connection: Any, *_: Any, **__: Any) -> Any:
    return _awaited.pop(connection, None) if _awaited else None


def _answered_from_memory(attempt: Any, response: Any) -> None:
    """vcrpy puts a connection of its own into urllib3, and answers from memory."""
    if attempt.is_step:
        attempt.answered(response.status)
        return
    header = response.headers.get
    attempt.answered(response.status, header("content-type"), header("content-encoding"))
    if isinstance(content := getattr(response, "_content", None), BytesIO):
        attempt.feed(content.getvalue())
    attempt.end(True)


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ != "http.client":
        # urllib3 connects before it calls `request`, and a failure to connect is part of the call.
        integration.patch(module.HTTPConnectionPool, "_make_request", _beginning(integration, 1))
        watch_retry_loop(integration, module.HTTPConnectionPool, "urlopen")
        return

    def follow(attempt: Any, response: Any) -> None:
        if attempt.is_step:
            attempt.answered(response.status)
            return
        header = response.getheader
        attempt.answered(response.status, header("content-type"), header("content-encoding"))
        if response.fp is None or response.length == 0:
            attempt.end(True)
        else:
            body = _BodyDecoder(attempt, response)
            _FileTee(response.fp, body, integration.guard(body.take))

    integration.patch(module.HTTPConnection, "request", _beginning(integration, 0))
    integration.patch(
        module.HTTPConnection, "getresponse", integration.around(_take_awaited, follow)
    )


def reroute(relay: "Relay", module: ModuleType) -> None:
    if module.__name__ != "http.client":
        _reroute_urllib3(relay, module.HTTPConnectionPool)
        return

    def requesting(original: Function) -> Function:
        def send(own: Any, method: str, url: str, body: bytes, headers: Any) -> Sent:
            connection = copy(own)  # the call's own is being watched
            try:
                original(connection, method, url, body, headers)
                response = connection.getresponse()
                return Sent(response.status, dict(response.getheaders()), response.read())
            finally:
                connection.close()

        def request(
            self: Any, method: str, url: str, body: Any = None, headers: Any = None, **more: Any
        ) -> Any:
            headers = headers or {}
            if _pool_tickets.get() is None and relay.wants(whole := _url_at(self, url)):
                ticket: Any = relay.ticket_for(_request_of(method, whole, body, headers))
                if is_held(ticket):
                    self.close()  # it would grow stale
                    ticket = ticket.wait(headers, partial(send, self, method, url))
                if ticket is not None:
                    _connect_to_relay(self, ticket)
                    headers = {**headers, TICKET_HEADER: ticket.text}
            return original(self, method, url, body, headers, **more)

        return request

    relay.patch(module.HTTPConnection, "request", requesting)


def _reroute_urllib3(relay: "Relay", pool: type) -> None:
    def opening(original: Function) -> Function:
        def urlopen(
            self: Any, method: str, url: str, body: Any = None, headers: Any = None, *args: Any,
            **kwargs: Any,
        ) -> Any:  # fmt: skip
            whole = url if "://" in url[:9] else f"{self.scheme}://{self.host}:{self.port}{url}"
            if not relay.wants(whole):
                return original(self, method, url, body, headers, *args, **kwargs)
            # `urlopen` retries by calling itself, so the headers may hold the previous ticket.
            headers = (self.headers if headers is None else headers).copy()
            headers.pop(TICKET_HEADER, None)
            is_retry = _pool_tickets.get() is not None
            ticket: Any = relay.ticket_for(_request_of(method, whole, body, headers), is_retry)
            if ticket and not is_held(ticket):
                headers[TICKET_HEADER] = ticket.text
            token = _pool_tickets.set([ticket])
            try:
                return original(self, method, url, body, headers, *args, **kwargs)
            finally:
                _pool_tickets.reset(token)

        return urlopen

    def taking(original: Function) -> Function:
        def take(self: Any, *args: Any, **kwargs: Any) -> Any:
            connection, tickets = original(self, *args, **kwargs), _pool_tickets.get()
            if tickets and not is_held(tickets[0]) and (ticket := tickets.pop()):
                _connect_to_relay(connection, ticket)
            return connection

        return take

    def making(original: Function) -> Function:
        """A call waits here, since only now does it have a span."""

        def make(self: Any, connection: Any, method: str, url: str, **kwargs: Any) -> Any:
            def send(body: bytes, headers: Any) -> Sent:
                how = {"retries": False, "assert_same_host": False, "decode_content": False}
                got = self.urlopen(method, url, body, headers, timeout=kwargs["timeout"], **how)
                return Sent(got.status, dict(got.headers), got.data)

            if (tickets := _pool_tickets.get()) and is_held(tickets[0]):
                has_tunnel = connection._tunnel_host
                connection.close()  # it would grow stale
                if ticket := tickets.pop().wait(kwargs["headers"], send):
                    kwargs["headers"][TICKET_HEADER] = ticket.text
                    _connect_to_relay(connection, ticket)
                elif has_tunnel:
                    self._prepare_proxy(connection)
            return original(self, connection, method, url, **kwargs)

        return make

    relay.patch(pool, "urlopen", opening)
    relay.patch(pool, "_get_conn", taking)
    if BREAKS in (relay.url or ""):
        relay.patch(pool, "_make_request", making)


def _connect_to_relay(connection: Any, ticket: "Ticket") -> None:
    """The relay closes each connection, so the next request goes to its own host again."""
    connection.close()
    connection.sock = ticket.connect()
    connection.is_verified = True  # stops urllib3's warning; the next real connect resets it
    if isinstance(connection.timeout, int | float):
        connection.sock.settimeout(connection.timeout)
