"""httpx and httpx2, at `send`: above the transports, where mocks and instrumentation sit."""

from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from agents_devtools._integration import Function, Integration
from agents_devtools.integrations.wire._sending import Tee, begin, watch_sends
from agents_devtools_protocol.wire.endpoints import may_be_call

_followed: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
_hooked: set[type] = set()


def _begin(_client: object, request: Any, **_: Any) -> Any:
    if not may_be_call(request.url.path):
        return None
    body = vars(request).get("_content")  # a streamed body has none, and is left unread
    return begin(request.method, str(request.url), body, request.headers.get)


def _follow(attempt: Any, response: Any) -> None:
    attempt.answered(response.status_code, response.headers.get("content-type"))
    if hasattr(response, "_content"):
        attempt.feed(response.content)
        attempt.end(True)
    else:
        _followed[response] = attempt


def _teeing(original: Function) -> Function:
    def pieces(self: Any, *args: Any, **kwargs: Any) -> Any:
        found = original(self, *args, **kwargs)
        attempt = _followed.get(self) if _followed else None
        # `iter_bytes` reads through `iter_raw`, whose pieces may be compressed.
        if attempt is None or attempt.is_reading:
            return found
        if original.__name__.endswith("raw") and "content-encoding" in self.headers:
            headers = self.headers
            attempt.answered(
                self.status_code, headers.get("content-type"), headers["content-encoding"]
            )
        return Tee(attempt, found)

    return pieces


def _closing(response: Any) -> None:
    if _followed and (attempt := _followed.get(response)) is not None:
        attempt.closed()


def _closing_async(original: Function) -> Function:
    async def aclose(self: Any) -> Any:
        _closing(self)
        return await original(self)

    return aclose


def install(integration: Integration, httpx: ModuleType) -> None:
    if httpx.Client in _hooked:
        return
    for client in (httpx.Client, httpx.AsyncClient):
        watch_sends(integration, client, "send", _begin, _follow)
    for name in ("iter_bytes", "aiter_bytes", "iter_raw", "aiter_raw"):
        integration.patch(httpx.Response, name, _teeing)
    integration.before(httpx.Response, "close", _closing)
    integration.patch(httpx.Response, "aclose", _closing_async)
    _hooked.add(httpx.Client)
