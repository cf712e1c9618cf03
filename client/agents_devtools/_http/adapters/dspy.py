"""DSPy, which has an HTTP client of its own."""

from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import disguised
from agents_devtools._http.sending import begin, teed, watch_sends
from agents_devtools._patching.integration import Integration
from agents_devtools_protocol.wire.endpoints import may_be_call


def _begin(_transport: object, request: Any) -> Any:
    if not may_be_call(request.url.partition("?")[0]):
        return None
    headers = {name.lower(): value for name, value in request.headers}
    return begin(request.method, request.url, request.body, headers.get)


def _follow(attempt: Any, response: Any) -> None:
    attempt.answered(response.status, response.header("content-type"))
    release = response._release

    def releasing(is_consumed: bool) -> Any:
        attempt.closed()
        return release(is_consumed)

    response._release = disguised(releasing, release)
    response._chunks = teed(attempt, response._chunks)


def install(integration: Integration, transport: ModuleType) -> None:
    if transport.__name__.endswith("_async"):
        watch_sends(integration, transport.StdlibAsyncTransport, "_do_stream", _begin, _follow)
    else:
        watch_sends(integration, transport.StdlibTransport, "stream", _begin, _follow)
