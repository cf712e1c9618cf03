"""Read a request that came without its URL, by guessing its API format from its shape."""

from agents_devtools_protocol.providers import api_named
from agents_devtools_protocol.values import Object, as_objects
from agents_devtools_protocol.wire.history import HISTORY_NAMES, history_name


def messages_in(request: Object) -> list[Object]:
    history = next((request[name] for name in HISTORY_NAMES if name in request), None)
    if isinstance(history, str):
        history = [{"role": "user", "content": history}]
    api = _api_of(request, as_objects(history))
    return api_named(api).messages(request | {history_name(api): history})


def _api_of(request: Object, messages: list[Object]) -> str:
    """Anthropic's reader also takes the messages of Chat Completions, Ollama and LangChain."""
    if any("type" not in part for one in messages for part in as_objects(one.get("parts"))):
        return "gemini"
    if any("type" not in part for one in messages for part in as_objects(one.get("content"))):
        return "bedrock"
    has_items = any("call_id" in one or "summary" in one for one in messages)
    return "responses" if has_items or "input" in request else "anthropic"
