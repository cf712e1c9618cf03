"""httpx and httpx2. They are watched at `send`, so that a mocked transport's calls are seen too."""

from functools import cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agents_devtools._base.wrappers import Function
from agents_devtools._http.request import Request, deciding_no_more, is_held
from agents_devtools._http.sending import begin, follow, followed, step_for, teed
from agents_devtools._patching.integration import Integration
from agents_devtools_protocol import TICKET_HEADER
from agents_devtools_protocol.hold import Sent
from agents_devtools_protocol.wire.billed import may_be_billed

if TYPE_CHECKING:
    from agents_devtools._http.relay import Relay

_BODY_HEADERS = (b"content-length", b"transfer-encoding")
_MOST_URLS = 256
_hooked: set[type] = set()
_billed_urls: dict[object, str] = {}  # by their parts, which httpx is slow to join


def _request_of(given: Any) -> Request:
    body = vars(given).get("_content")  # a streamed body has none until someone reads it
    return Request(given.method, str(given.url), body, given.headers.get)


def _begin(_client: object, request: Any, **_: Any) -> Any:
    method, url = request.method, request.url
    parts = url._uri_reference
    if (text := _billed_urls.get(parts)) is None:
        if not may_be_billed(method, parts.host or "", parts.path or "/"):
            return step_for(method, url.__str__)
        if len(_billed_urls) >= _MOST_URLS:
            _billed_urls.clear()
        text = _billed_urls[parts] = str(url)
    body = getattr(request, "_content", None)
    return begin(Request(method, text, body, request.headers.get)) or step_for(method, url.__str__)


def _answered(attempt: Any, response: Any) -> None:
    status, content_type = response.status_code, None
    for _, name, value in response.headers._list:  # `get` would first decode every header
        if name == b"content-type":
            content_type = value.decode("latin-1")
    if attempt.is_step:
        attempt.answered(status)
    elif hasattr(response, "_content"):
        attempt.answered(status, content_type, whole=response._content)
    else:
        attempt.answered(status, content_type)
        follow(attempt, response, response)


def _teeing(original: Function, tee: Function) -> Function:
    def chunks(self: Any, *args: Any, **kwargs: Any) -> Any:
        found = original(self, *args, **kwargs)
        attempt = followed.get(id(self))
        # `iter_bytes` reads through `iter_raw`, whose chunks may be compressed.
        if attempt is None or attempt.is_reading:
            return found
        if original.__name__.endswith("raw") and (encoding := self.headers.get("content-encoding")):
            attempt.answered(self.status_code, self.headers.get("content-type"), encoding)
        return tee(attempt, found) or found

    return chunks


def _closing(response: Any) -> None:
    if (attempt := followed.get(id(response))) is not None:
        attempt.closed()


def install(integration: Integration, httpx: ModuleType) -> None:
    if httpx.Client in _hooked:
        return
    for client in (httpx.Client, httpx.AsyncClient):
        integration.patch(client, "send", integration.around(_begin, _answered))
    for name in ("iter_bytes", "aiter_bytes", "iter_raw", "aiter_raw"):
        integration.patch(httpx.Response, name, partial(_teeing, tee=integration.guard(teed)))
    for name in ("close", "aclose"):
        integration.before(httpx.Response, name, _closing)
    _hooked.add(httpx.Client)


def _as_sent(response: Any) -> Sent:
    headers = {k: v for k, v in response.headers.items() if k != "content-encoding"}
    return Sent(response.status_code, headers, response.content)


def reroute(relay: "Relay", httpx: ModuleType) -> None:
    plain = cache(lambda kind: kind(verify=False))  # certificates are slow to load

    def for_relay(request: Any, body: bytes, ticket: Any) -> Any:
        headers = [one for one in request.headers.raw if one[0].lower() not in _BODY_HEADERS]
        return httpx.Request(
            request.method,
            ticket.url_for(str(request.url)),
            headers=[*headers, (TICKET_HEADER, ticket.text)],
            content=body if ticket.forwards else b"",
            extensions={"timeout": request.extensions.get("timeout", {})},
        )

    def with_body(request: Any, body: bytes, headers: Any) -> Any:
        parts = {"headers": headers, "content": body, "extensions": request.extensions}
        return httpx.Request(request.method, request.url, **parts)

    class RelayTransport:
        def __init__(self, own: Any) -> None:
            self._own = own

        def handle_request(self, given: Any) -> Any:
            def send(body: bytes, headers: Any) -> Sent:
                response = self._own.handle_request(with_body(given, body, headers))
                response.read()
                return _as_sent(response)

            body, ticket = given.read(), relay.ticket_for(_request_of(given))
            if is_held(ticket):
                ticket = ticket.wait(given.headers, send)
            if ticket:
                return plain(httpx.HTTPTransport).handle_request(for_relay(given, body, ticket))
            with deciding_no_more():
                return self._own.handle_request(given)

        async def handle_async_request(self, given: Any) -> Any:
            async def send(body: bytes, headers: Any) -> Sent:
                response = await self._own.handle_async_request(with_body(given, body, headers))
                await response.aread()
                return _as_sent(response)

            body, ticket = await given.aread(), relay.ticket_for(_request_of(given))
            if is_held(ticket):
                ticket = await ticket.wait_async(given.headers, send)
            if ticket:
                transport = plain(httpx.AsyncHTTPTransport)
                return await transport.handle_async_request(for_relay(given, body, ticket))
            with deciding_no_more():
                return await self._own.handle_async_request(given)

    def choosing(original: Function) -> Function:
        def choose(self: Any, url: Any) -> Any:
            own = original(self, url)
            is_wanted = relay.wants(str(url)) and type(own) is not RelayTransport
            return RelayTransport(own) if is_wanted else own

        return choose

    for client in (httpx.Client, httpx.AsyncClient):
        relay.patch(client, "_transport_for_url", choosing)
