"""DSPy, which has an HTTP client of its own."""

from types import ModuleType
from typing import TYPE_CHECKING, Any

from agents_devtools._base.wrappers import Function, disguised
from agents_devtools._http.request import Request, header_in, is_held
from agents_devtools._http.sending import begin, teed
from agents_devtools._patching.integration import Integration
from agents_devtools_protocol import TICKET_HEADER
from agents_devtools_protocol.hold import Sent

if TYPE_CHECKING:
    from agents_devtools._http.relay import Relay


def _send_method(transport: ModuleType) -> tuple[type, str]:
    if transport.__name__.endswith("_async"):
        return transport.StdlibAsyncTransport, "_do_stream"
    return transport.StdlibTransport, "stream"


def _request_of(given: Any) -> Request:
    return Request(given.method, given.url, given.body, header_in(given.headers))


def _begin(_transport: object, request: Any) -> Any:
    return begin(_request_of(request))


def _follow(attempt: Any, response: Any) -> None:
    attempt.answered(response.status, response.header("content-type"))
    release = response._release

    def releasing(is_consumed: bool) -> Any:
        attempt.closed()
        return release(is_consumed)

    response._release = disguised(releasing, release)
    response._chunks = teed(attempt, response._chunks)


def install(integration: Integration, transport: ModuleType) -> None:
    integration.patch(*_send_method(transport), integration.around(_begin, _follow))


def reroute(relay: "Relay", transport: ModuleType) -> None:
    from dataclasses import replace  # DSPy has imported it already

    def rerouted(request: Any, ticket: Any) -> Any:
        if ticket is None:
            return request
        headers = [*request.headers, (TICKET_HEADER, ticket.text)]
        return replace(request, url=ticket.url_for(request.url), headers=headers)

    def ticket_for(request: Any) -> Any:
        return relay.ticket_for(_request_of(request)) if relay.wants(request.url) else None

    def sending(original: Function) -> Function:
        def stream(self: Any, request: Any) -> Any:
            def send(body: bytes, headers: Any) -> Sent:
                got = original(self, replace(request, body=body, headers=list(headers.items())))
                return Sent(got.status, dict(got.headers), got.read())

            if is_held(ticket := ticket_for(request)):
                ticket = ticket.wait(dict(request.headers), send)
            return original(self, rerouted(request, ticket))

        async def stream_async(self: Any, request: Any) -> Any:
            async def send(body: bytes, headers: Any) -> Sent:
                edited = replace(request, body=body, headers=list(headers.items()))
                got = await original(self, edited)
                return Sent(got.status, dict(got.headers), await got.read())

            if is_held(ticket := ticket_for(request)):
                ticket = await ticket.wait_async(dict(request.headers), send)
            return await original(self, rerouted(request, ticket))

        return stream_async if transport.__name__.endswith("_async") else stream

    relay.patch(*_send_method(transport), sending)
