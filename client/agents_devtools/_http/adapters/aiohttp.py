"""aiohttp's client. Watching starts at `ClientRequest`, where the body first exists as bytes."""

from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agents_devtools._base.wrappers import Function, drop_own_frame
from agents_devtools._http import model_sockets
from agents_devtools._http.request import Request, is_held
from agents_devtools._http.sending import begin, follow, followed, step_for
from agents_devtools._patching.integration import Integration
from agents_devtools_protocol import TICKET_HEADER
from agents_devtools_protocol.hold import Sent
from agents_devtools_protocol.wire.billed import may_be_billed

if TYPE_CHECKING:
    from agents_devtools._http.relay import Relay

_attempts: ContextVar[list[Any] | None] = ContextVar("agents_devtools_attempts", default=None)


def _request_of(given: Any) -> Request:
    body = getattr(given.body, "_value", None)
    return Request(given.method, str(given.url), body, given.headers.get)


def _built(_result: None, request: Any, *_: Any) -> None:
    """Only the first request counts: a redirect builds another one for the same attempt."""
    if (attempts := _attempts.get()) == []:
        is_wanted = may_be_billed(request.method, request.url.host or "", request.url.path)
        attempt: Any = begin(_request_of(request)) if is_wanted else None
        if attempt := attempt or step_for(request.method, request.url.__str__):
            attempts.append(attempt)


def _answered(attempt: Any, session: Any, response: Any, is_unpacked: bool | None) -> None:
    if attempt.is_step:
        attempt.answered(response.status)
        return
    is_unpacked = session.auto_decompress if is_unpacked is None else is_unpacked
    encoding = None if is_unpacked else response.headers.get("content-encoding")
    attempt.answered(response.status, response.headers.get("content-type"), encoding)
    content = response.content
    if response._body is not None or content.at_eof():
        attempt.feed(response._body)
        attempt.end(True)
        return
    follow(attempt, content, response)
    content.on_eof(lambda: _end_if_read(content, attempt))


def _end_if_read(content: Any, attempt: Any) -> None:
    # While a chunk is being read, aiohttp may reach the end before we have seen that chunk.
    if content.at_eof() and not attempt.is_reading:
        attempt.end(True)


def _taking(original: Function) -> Function:
    def take(self: Any, *args: Any) -> Any:
        if (attempt := followed.get(id(self))) is None:
            return original(self, *args)
        attempt.is_reading = True
        try:
            chunk = original(self, *args)
        finally:
            attempt.is_reading = False
        attempt.feed(chunk)
        _end_if_read(self, attempt)
        return chunk

    return take


def _broken(content: Any, error: Any, *_: Any) -> None:
    if (attempt := followed.get(id(content))) is not None:
        attempt.end(False, error if isinstance(error, BaseException) else None)


def _closing(response: Any) -> None:
    if (attempt := followed.get(id(response.content))) is not None:
        attempt.closed()


def _socket_opened(integration: Integration, kind: type, _: None, socket: Any, *more: Any) -> None:
    sent = socket._response.request_info
    model_sockets.opened(integration, socket, str(sent.url), sent.headers.get, _patch_sockets, kind)


def _patch_sockets(integration: Integration, kind: type) -> None:
    def receiving(socket: Any, *_: Any, **__: Any) -> Any:
        return nullcontext(socket) if socket in model_sockets.watched else None

    for name in {"send_str", "send_bytes", "send_frame"}.intersection(vars(kind)):
        integration.before(kind, name, _socket_sends)
    integration.patch(kind, "receive", integration.around(receiving, _socket_received))
    integration.before(kind, "close", _socket_closes)


def _socket_sends(socket: Any, data: Any = b"", *_: Any, **named: Any) -> None:
    if (watch := model_sockets.watched.get(socket)) and not socket.closed:
        watch.sent(data or named.get("message", b""))


def _socket_received(receiving: Any, message: Any) -> None:
    socket = receiving.enter_result
    if message.type.name in ("TEXT", "BINARY"):
        model_sockets.watched[socket].received(message.data)
    elif socket.close_code is not None:
        _socket_closes(socket)


def _socket_closes(socket: Any, **_: Any) -> None:
    """aiohttp calls `close` itself when the server has closed, and by then it has a code."""
    if socket.close_code is None:
        model_sockets.note_close(socket)
    elif watch := model_sockets.watched.get(socket):
        watch.lost(socket.close_code)


def install(integration: Integration, aiohttp: ModuleType) -> None:
    answered = integration.guard(_answered)

    def requesting(original: Function) -> Function:
        async def request(self: Any, *args: Any, **kwargs: Any) -> Any:
            attempts: list[Any] = []
            outer = _attempts.get()
            _attempts.set(attempts)
            try:
                response = await original(self, *args, **kwargs)
                if attempts:
                    answered(attempts[0], self, response, kwargs.get("auto_decompress"))
                return response
            except BaseException as error:
                if attempts:
                    attempts[0].end(False, error)
                drop_own_frame(error)
                raise
            finally:
                attempts[:] = [None]
                _attempts.set(outer)

        return request

    integration.patch(aiohttp.ClientSession, "_request", requesting)
    integration.after(aiohttp.ClientRequest, "__init__", _built)
    integration.patch(aiohttp.StreamReader, "_read_nowait_chunk", _taking)
    integration.before(aiohttp.StreamReader, "set_exception", _broken)
    integration.before(aiohttp.ClientResponse, "release", _closing)
    integration.before(aiohttp.ClientResponse, "close", _closing)
    with integration.optional("model calls over WebSockets"):
        kind = aiohttp.ClientWebSocketResponse
        integration.after(kind, "__init__", partial(_socket_opened, integration, kind))


async def _waited(held: Any, req: Any, limits: Any) -> Any:
    async def send(body: bytes, headers: Any) -> Sent:
        way = {"ssl": req.ssl, "proxy": req.proxy, "proxy_headers": req.proxy_headers}
        how = {"timeout": limits, "allow_redirects": False, "raise_for_status": False}
        async with req.session.request(
            req.method, req.url, data=body, headers=headers, auto_decompress=False, **way, **how
        ) as response:
            return Sent(response.status, dict(response.headers), await response.content.read())

    timer = req._timer
    if not limits.total:
        return await held.wait_async(req.headers, send)
    timer._cancelled = True  # a timer that has fired does not fire again
    try:
        return await held.wait_async(req.headers, send)
    finally:
        timer._cancelled = False
        req.loop.call_later(limits.total, timer.timeout)


def reroute(relay: "Relay", aiohttp: ModuleType) -> None:
    def connecting(original: Function) -> Function:
        async def connect(self: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
            if req.headers.get("Upgrade") == "websocket":
                model_sockets.refuse(relay, str(req.url))
            is_wanted = relay.wants(url := str(req.url)) and TICKET_HEADER not in req.headers
            ticket: Any = relay.ticket_for(_request_of(req)) if is_wanted else None
            if is_held(ticket):
                ticket = await _waited(ticket, req, kwargs.get("timeout") or args[-1])
            if ticket:
                req.url, req.proxy = type(req.url)(ticket.url_for(url), encoded=True), None
                req.headers[TICKET_HEADER] = ticket.text
            return await original(self, req, *args, **kwargs)

        return connect

    relay.patch(aiohttp.BaseConnector, "connect", connecting)
