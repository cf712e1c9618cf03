"""The model SDKs' retry loops. Watching them makes retries one span, with the SDK's own error."""

import sys
from types import ModuleType

from agents_devtools._http.adapters import httpx
from agents_devtools._http.retry_scope import watch_retry_loop
from agents_devtools._patching.integration import Integration

# For each module: a class, and the methods of it that hold the retry loop.
_METHODS = {
    "google.genai._api_client": ("BaseApiClient", "_request", "_async_request"),
    "botocore.client": ("BaseClient", "_make_api_call"),
    "aiobotocore.client": ("AioBaseClient", "_make_api_call"),
}


def install(integration: Integration, module: ModuleType) -> None:
    if module.__name__ in _METHODS:
        owner, *methods = _METHODS[module.__name__]
        for name in methods:
            watch_retry_loop(integration, getattr(module, owner), name)
        return
    # openai and anthropic share a design. They can be chosen without "http", so patch httpx too.
    for owner in (module._base_client.SyncAPIClient, module._base_client.AsyncAPIClient):
        watch_retry_loop(integration, owner, "request")
    for name in ("httpx", "httpx2"):
        if name in sys.modules:
            httpx.install(integration, sys.modules[name])
