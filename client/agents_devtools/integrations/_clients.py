"""Hook the `openai` and `anthropic` clients, which are built alike.

Every way of calling a model (plain, parsed, raw, streamed, beta) goes through `request`, and every
successful response through `_process_response`. Only the body of a request is read.
"""

from contextvars import ContextVar
from types import ModuleType
from typing import Any

from agents_devtools._exceptions import outcome_of
from agents_devtools._integration import Function, Integration
from agents_devtools._values import known_keys
from agents_devtools.integrations._manual_span import ModelCall, claim_call
from agents_devtools.integrations._messages import field, listed
from agents_devtools.integrations._replies import Api, Reader

_SETTINGS = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "max_output_tokens")
_SHORTEST_KEY = 12  # local servers take a word such as "ollama", which is no secret
_PROVIDERS = {
    "azure.com": "azure",
    "amazonaws.com": "aws",
    "googleapis.com": "google",
    "deepseek.com": "deepseek",
    "groq.com": "groq",
    "mistral.ai": "mistral",
    "openrouter.ai": "openrouter",
    "together.xyz": "together",
    "x.ai": "x-ai",
    "anthropic.com": "anthropic",
}

_request: ContextVar["_Request | None"] = ContextVar("agents_devtools_request", default=None)


class _Request:
    def __init__(self, integration: Integration, api: Api, client: Any, body: dict[str, Any]):
        self._integration = integration
        self._api = api
        self._client = client
        self._is_stream = body.get("stream") is True
        self._is_answered = False
        host = client.base_url.host
        fields = {name: body[name] for name in _SETTINGS if type(body.get(name)) in (int, float)}
        tools = [field(field(one, "function") or one, "name") for one in listed(body.get("tools"))]
        fields.update(
            model=body.get("model") if isinstance(body.get("model"), str) else None,
            provider=_PROVIDERS.get(".".join(host.split(".")[-2:]), integration.name),
            host=host,
            tools=tools or None,
        )
        messages = integration.guard(api.messages)(body)
        claimed = claim_call()
        self._is_shared = claimed is not None
        if claimed is not None:
            claimed.restate(input=messages, **fields)
        name = fields["model"] or integration.name
        self._call = claimed or ModelCall.begin(integration, name, "llm", messages, **fields)

    def answered(self, response: Any, retries: int) -> None:
        is_binary = self._is_stream and "amazon" in response.headers.get("content-type", "")
        if self._is_answered or is_binary:
            return
        if retries:
            self._call.set(retries=retries)
        Reader(self._integration, self._call, self._api, self._is_stream).follow(response)
        self._is_answered = True

    def returned(self, error: BaseException | None) -> None:
        if error is not None:
            for key in (getattr(self._client, name, None) for name in ("api_key", "auth_token")):
                if isinstance(key, str) and len(key) >= _SHORTEST_KEY and key not in known_keys:
                    known_keys.append(key)
        if self._is_answered and error is None:
            return
        call = self._call
        if error is not None and not self._is_answered:
            self._note_retries(getattr(error, "request", None))
        is_left_to_framework = error is None or outcome_of(error) == "error"
        if self._is_shared and not self._is_answered and is_left_to_framework:
            # It may try again, perhaps with another model, and it knows the outcome.
            call.is_claimed = False
        else:
            call.finish(error)

    def _note_retries(self, request: Any) -> None:
        count = getattr(request, "headers", {}).get("x-stainless-retry-count", "0")
        if count != "0" and count.isdigit():
            self._call.set(retries=int(count))


def hook_client(integration: Integration, package: ModuleType, apis: dict[str, Api]) -> None:
    """Show the requests whose path is in `apis`."""

    @integration.guard
    def begin(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Request | None:
        options = args[1] if len(args) > 1 else kwargs["options"]
        api = apis.get(options.url.partition("?")[0])
        if api is None or options.method.lower() != "post" or type(options.json_data) is not dict:
            return None
        return _Request(integration, api, client, options.json_data)

    def answered(*_: Any, **kwargs: Any) -> None:
        if (request := _request.get()) is not None:
            request.answered(kwargs["response"], kwargs.get("retries_taken", 0))

    @integration.guard
    def returned(request: _Request | None, outer: _Request | None, error: Any) -> None:
        _request.set(outer)
        if request is not None:
            request.returned(error)

    def requesting(original: Function) -> Function:
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            outer, request = _request.get(), begin(self, args, kwargs)
            _request.set(request)
            try:
                result = original(self, *args, **kwargs)
            except BaseException as error:
                returned(request, outer, error)
                raise
            returned(request, outer, None)
            return result

        return call

    def requesting_async(original: Function) -> Function:
        async def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            outer, request = _request.get(), begin(self, args, kwargs)
            _request.set(request)
            try:
                result = await original(self, *args, **kwargs)
            except BaseException as error:
                returned(request, outer, error)
                raise
            returned(request, outer, None)
            return result

        return call

    base = package._base_client
    integration.patch(base.SyncAPIClient, "request", requesting)
    integration.patch(base.AsyncAPIClient, "request", requesting_async)
    integration.before(base.SyncAPIClient, "_process_response", answered)
    integration.before(base.AsyncAPIClient, "_process_response", answered)
