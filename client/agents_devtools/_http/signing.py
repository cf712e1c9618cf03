"""Sign a request for Amazon again, with the SDK's own signer. A signature covers the body, and is
good for only five minutes."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import Function
from agents_devtools._http.request import Request
from agents_devtools._patching.integration import Integration

Signer = Callable[[bytes], Awaitable[dict[str, Any]]]

_SIGNED = ("authorization", "x-amz-date", "x-amz-content-sha256", "x-amz-security-token")
# The last request that was signed here: its `Authorization`, and how to sign another body.
_latest: ContextVar[tuple[Any, Signer] | None] = ContextVar("agents_devtools_signer", default=None)


def is_signed(request: Request) -> bool:
    return "AWS4-" in str(request.header("authorization"))[:10]


def signer_of(request: Request) -> Signer | None:
    latest = _latest.get()
    is_its_own = latest and is_signed(request) and latest[0] == request.header("authorization")
    return latest[1] if latest and is_its_own else None


def _signature_in(headers: Any) -> dict[str, Any]:
    return {name: value for name, value in headers.items() if name.lower() in _SIGNED}


def watch_botocore(integration: Integration, endpoint: ModuleType) -> None:
    def creating(original: Function) -> Function:
        def create(self: Any, params: Any, *rest: Any, **named: Any) -> Any:
            async def sign(body: bytes) -> dict[str, Any]:
                return _signature_in(
                    original(self, params | {"body": body}, *rest, **named).headers
                )

            request = original(self, params, *rest, **named)
            _latest.set((request.headers.get("Authorization"), sign))
            return request

        return create

    integration.patch(endpoint.Endpoint, "create_request", creating)


def watch_anthropic(integration: Integration, anthropic: ModuleType) -> None:
    def note(original: Function, client: Any, request: Any) -> None:
        async def sign(body: bytes) -> dict[str, Any]:
            stale = (*_SIGNED, "content-length")
            headers = [one for one in request.headers.items() if one[0] not in stale]
            fresh = type(request)(request.method, request.url, headers=headers, content=body)
            if (signing := original(client, fresh)) is not None:
                await signing
            return _signature_in(fresh.headers)

        _latest.set((request.headers.get("authorization"), sign))

    def preparing(original: Function) -> Function:
        def prepare(self: Any, request: Any) -> None:
            original(self, request)
            note(original, self, request)

        return prepare

    def preparing_async(original: Function) -> Function:
        async def prepare(self: Any, request: Any) -> None:
            await original(self, request)
            note(original, self, request)

        return prepare

    integration.patch(anthropic.AnthropicBedrock, "_prepare_request", preparing)
    integration.patch(anthropic.AsyncAnthropicBedrock, "_prepare_request", preparing_async)
