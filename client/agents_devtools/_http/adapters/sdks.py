"""Where an SDK's call begins and ends, so that its retries are one span and its error is known."""

import sys
from types import ModuleType

from agents_devtools._http.adapters import httpx
from agents_devtools._http.retry_scope import watch_retry_loop
from agents_devtools._patching.integration import Integration

# By module: the methods that hold its loop of retries.
_METHODS = {
    "google.genai._api_client": [
        ("BaseApiClient", "_request"),
        ("BaseApiClient", "_async_request"),
    ],
    "botocore.client": [("BaseClient", "_make_api_call")],
    "aiobotocore.client": [("AioBaseClient", "_make_api_call")],
}


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ in _METHODS:
        for owner, name in _METHODS[module.__name__]:
            watch_retry_loop(integration, getattr(module, owner), name)
        return
    # openai and anthropic are built alike, and can be chosen without the rest of HTTP.
    for owner in (module._base_client.SyncAPIClient, module._base_client.AsyncAPIClient):
        watch_retry_loop(integration, owner, "request")
    for name in ("httpx", "httpx2"):
        if name in sys.modules:
            httpx.install(integration, sys.modules[name])
