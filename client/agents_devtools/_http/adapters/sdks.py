"""Where an SDK's call begins and ends, so that its retries are one span and its error is known."""

import sys
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import COROUTINE, kinds_within
from agents_devtools._http.adapters import httpx
from agents_devtools._http.retry_scope import RetryScope
from agents_devtools._patching.integration import Function, Integration

# By module: the methods that hold its loop of retries.
_METHODS = {
    "google.genai._api_client": [
        ("BaseApiClient", "_request"),
        ("BaseApiClient", "_async_request"),
    ],
    "botocore.client": [("BaseClient", "_make_api_call")],
    "aiobotocore.client": [("AioBaseClient", "_make_api_call")],
}


def scoped(integration: Integration, owner: type, name: str) -> None:
    begin, close = integration.guard(RetryScope), integration.guard(RetryScope.close)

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

        return call_async if COROUTINE in kinds_within(original) else call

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
            httpx.install(integration, sys.modules[name])
