"""httpx and httpx2, at `send`: above the transports, where mocks and instrumentation sit."""

from functools import partial
from types import ModuleType
from typing import Any

from agents_devtools._http.sending import begin, follow, followed, teed, watch_sends
from agents_devtools._patching.integration import Function, Integration
from agents_devtools_protocol.wire.endpoints import may_be_call

_hooked: set[type] = set()


def _begin(_client: object, request: Any, **_: Any) -> Any:
    if not may_be_call(request.url.path):
        return None
    body = vars(request).get("_content")  # a streamed body has none, and is left unread
    return begin(request.method, str(request.url), body, request.headers.get)


def _answered(attempt: Any, response: Any) -> None:
    status, content_type = response.status_code, response.headers.get("content-type")
    if hasattr(response, "_content"):
        attempt.answered(status, content_type, whole=response.content)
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
        if original.__name__.endswith("raw") and "content-encoding" in self.headers:
            headers = self.headers
            attempt.answered(
                self.status_code, headers.get("content-type"), headers["content-encoding"]
            )
        return tee(attempt, found) or found

    return chunks


def _closing(original: Function) -> Function:
    def close(self: Any) -> Any:
        if (attempt := followed.get(id(self))) is not None:
            attempt.closed()
        return original(self)

    return close


def install(integration: Integration, httpx: ModuleType) -> None:
    if httpx.Client in _hooked:
        return
    for client in (httpx.Client, httpx.AsyncClient):
        watch_sends(integration, client, "send", _begin, _answered)
    for name in ("iter_bytes", "aiter_bytes", "iter_raw", "aiter_raw"):
        integration.patch(httpx.Response, name, partial(_teeing, tee=integration.guard(teed)))
    for name in ("close", "aclose"):
        integration.patch(httpx.Response, name, _closing)
    _hooked.add(httpx.Client)
