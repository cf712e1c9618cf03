"""Where an SDK's call begins and ends, so that its retries are one span and its error is known."""

import sys
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from agents_devtools._integration import Function, Integration
from agents_devtools.integrations.wire import _httpx
from agents_devtools.integrations.wire._sending import is_coroutine_function

# By module: the methods that hold its loop of retries.
_METHODS = {
    "google.genai._api_client": [
        ("BaseApiClient", "_request"),
        ("BaseApiClient", "_async_request"),
    ],
    "botocore.client": [("BaseClient", "_make_api_call")],
    "aiobotocore.client": [("AioBaseClient", "_make_api_call")],
}


class Scope:
    """One call of such a method. Inside another, it leaves the calls to that one."""

    __slots__ = ("exchange", "integration", "is_open")

    def __init__(self, integration: Integration) -> None:
        self.integration = integration
        self.exchange: Any = None  # the latest call inside it
        self.is_open = open_scope() is None
        if self.is_open:
            _scope.set(self)

    def close(self, error: BaseException | None) -> None:
        self.is_open = False
        exchange, self.exchange = self.exchange, None
        if exchange is not None:
            exchange.sdk_returned(error)


_scope: ContextVar[Scope | None] = ContextVar("agents_devtools_scope", default=None)


def open_scope() -> Scope | None:
    scope = _scope.get()
    return scope if scope is not None and scope.is_open else None


def scoped(integration: Integration, owner: type, name: str) -> None:
    begin, close = integration.guard(Scope), integration.guard(Scope.close)

    def wrap(original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            scope: Any = begin(integration)
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                close(scope, error)
                raise
            close(scope, None)
            return result

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            scope: Any = begin(integration)
            try:
                result = await original(*args, **kwargs)
            except BaseException as error:
                close(scope, error)
                raise
            close(scope, None)
            return result

        return call_async if is_coroutine_function(original) else call

    integration.patch(owner, name, wrap)


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ in _METHODS:
        for owner, name in _METHODS[module.__name__]:
            scoped(integration, getattr(module, owner), name)
        return
    # openai and anthropic are built alike, and can be chosen without the rest of HTTP.
    for owner in (module._base_client.SyncAPIClient, module._base_client.AsyncAPIClient):
        scoped(integration, owner, "request")
    for name in ("httpx", "httpx2"):
        if name in sys.modules:
            _httpx.install(integration, sys.modules[name])
