"""Send a request with a ticket to the relay. This lies beneath the hooks that watch the wire, so
those still see the call as the program made it."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any

from agents_devtools._http.addresses import url_at
from agents_devtools._http.relay import Ticket, is_wanted, ticket_for
from agents_devtools._http.sockets import Patch
from agents_devtools._patching.integration import Function
from agents_devtools_protocol import TICKET_HEADER

_OF_THE_BODY = (b"content-length", b"transfer-encoding")
# While urllib3 sends a request that has been asked about.
_asked: ContextVar[list[Ticket | None] | None] = ContextVar("agents_devtools_asked", default=None)


def of_httpx(patch: Patch, httpx: ModuleType) -> None:
    plain = cache(lambda kind: kind(verify=False))  # certificates are slow to load

    def routed(request: Any, body: bytes, own: Any, kind: type) -> tuple[Any, Any]:
        url = str(request.url)
        if (ticket := ticket_for(request.method, url, body, request.headers.get)) is None:
            return own, request
        headers = [one for one in request.headers.raw if one[0].lower() not in _OF_THE_BODY]
        return plain(kind), httpx.Request(
            request.method,
            ticket.url_for(url),
            headers=[*headers, (TICKET_HEADER, ticket.text)],
            content=body if ticket.forwards else b"",
            extensions={"timeout": request.extensions.get("timeout", {})},
        )

    class RelayTransport:
        def __init__(self, own: Any) -> None:
            self._own = own

        def handle_request(self, given: Any) -> Any:
            way, request = routed(given, given.read(), self._own, httpx.HTTPTransport)
            return way.handle_request(request)

        async def handle_async_request(self, given: Any) -> Any:
            way, request = routed(given, await given.aread(), self._own, httpx.AsyncHTTPTransport)
            return await way.handle_async_request(request)

    def choosing(original: Function) -> Function:
        def choose(self: Any, url: Any) -> Any:
            own = original(self, url)
            return (
                RelayTransport(own)
                if is_wanted(str(url)) and type(own) is not RelayTransport
                else own
            )

        return choose

    for client in (httpx.Client, httpx.AsyncClient):
        patch(client, "_transport_for_url", choosing)


def of_aiohttp(patch: Patch, aiohttp: ModuleType) -> None:
    def connecting(original: Function) -> Function:
        async def connect(self: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
            if is_wanted(str(req.url)) and TICKET_HEADER not in req.headers:
                url, body = str(req.url), getattr(req.body, "_value", None)
                if ticket := ticket_for(req.method, url, body, req.headers.get):
                    req.url, req.proxy = type(req.url)(ticket.url_for(url), encoded=True), None
                    req.headers[TICKET_HEADER] = ticket.text
            return await original(self, req, *args, **kwargs)

        return connect

    patch(aiohttp.BaseConnector, "connect", connecting)


def of_http_client(patch: Patch, module: ModuleType) -> None:
    (_of_connections if module.__name__ == "http.client" else _of_urllib3)(patch, module)


def _of_connections(patch: Patch, client: ModuleType) -> None:
    def requesting(original: Function) -> Function:
        def request(
            self: Any, method: str, url: str, body: Any = None, headers: Any = None, **more: Any
        ) -> Any:
            headers = headers or {}
            if _asked.get() is None and is_wanted(whole := url_at(self, url)):
                header = _lowered(headers.items())
                if ticket := ticket_for(method, whole, body, header):
                    _connect(self, ticket)
                    headers = {**headers, TICKET_HEADER: ticket.text}
            return original(self, method, url, body, headers, **more)

        return request

    patch(client.HTTPConnection, "request", requesting)


def _of_urllib3(patch: Patch, pools: ModuleType) -> None:
    def opening(original: Function) -> Function:
        def urlopen(
            self: Any, method: str, url: str, body: Any = None, headers: Any = None, *args: Any,
            **kwargs: Any,
        ) -> Any:  # fmt: skip
            whole = url if "://" in url[:9] else f"{self.scheme}://{self.host}:{self.port}{url}"
            if not is_wanted(whole):
                return original(self, method, url, body, headers, *args, **kwargs)
            # It calls itself to retry, with the headers that it was given.
            headers = (self.headers if headers is None else headers).copy()
            headers.pop(TICKET_HEADER, None)
            header, is_again = _lowered(headers.items()), _asked.get() is not None
            if ticket := ticket_for(method, whole, body, header, is_again):
                headers[TICKET_HEADER] = ticket.text
            token = _asked.set([ticket])
            try:
                return original(self, method, url, body, headers, *args, **kwargs)
            finally:
                _asked.reset(token)

        return urlopen

    def taking(original: Function) -> Function:
        def take(self: Any, *args: Any, **kwargs: Any) -> Any:
            connection, tickets = original(self, *args, **kwargs), _asked.get()
            if tickets and (ticket := tickets.pop()):
                _connect(connection, ticket)
                connection.is_verified = True  # or it warns; a real connection sets this anew
            return connection

        return take

    patch(pools.HTTPConnectionPool, "urlopen", opening)
    patch(pools.HTTPConnectionPool, "_get_conn", taking)


def of_dspy(patch: Patch, transport: ModuleType) -> None:
    from dataclasses import replace  # DSPy has imported it

    def routed(request: Any) -> Any:
        url, header = request.url, _lowered(request.headers)
        if is_wanted(url) and (ticket := ticket_for(request.method, url, request.body, header)):
            headers = [*request.headers, (TICKET_HEADER, ticket.text)]
            return replace(request, url=ticket.url_for(url), headers=headers)
        return request

    def sending(original: Function) -> Function:
        return lambda self, request: original(self, routed(request))

    if transport.__name__.endswith("_async"):
        patch(transport.StdlibAsyncTransport, "_do_stream", sending)
    else:
        patch(transport.StdlibTransport, "stream", sending)


def _connect(connection: Any, ticket: Ticket) -> None:
    """The relay closes each connection, so the next request goes to its own host again."""
    connection.close()
    connection.sock = ticket.connect()
    if isinstance(connection.timeout, int | float):
        connection.sock.settimeout(connection.timeout)


def _lowered(headers: Any) -> Callable[[str], Any]:
    return {name.lower(): value for name, value in headers}.get
