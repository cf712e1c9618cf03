"""Read the attributes of the GenAI and OpenInference conventions."""

import re
from typing import Any

from agents_devtools._span import Kind
from agents_devtools.integrations._manual_span import known
from agents_devtools.integrations._messages import (
    Message,
    as_text,
    assistant,
    decoded,
    field,
    listed,
    prompt_of,
    tool_call,
    tool_result,
)

Attributes = dict[str, Any]

_KIND_KEYS = (
    "gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type",
)  # fmt: skip
_KINDS: dict[str, Kind] = {
    "chat": "llm", "text_completion": "llm", "generate_content": "llm", "completion": "llm",
    "llm": "llm", "execute_tool": "tool", "tool": "tool", "invoke_agent": "agent",
    "agent": "agent", "retrieval": "retrieval", "retriever": "retrieval",
    "evaluator": "evaluation",
}  # fmt: skip
_MODEL_REQUEST = {
    "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    "provider": ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"),
}
_USAGE = {
    "input_tokens": (
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
    ),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_creation.input_tokens", "llm.token_count.prompt_details.cache_write",
    ),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
}  # fmt: skip
_HISTORY = "pydantic_ai.all_messages"
_TRANSLATED = re.compile(
    r"(gen_ai\.(input|output|prompt|completion|system_instructions|tool\.call|usage)"
    r"|llm\.(input_messages|output_messages|token_count)|input|output|pydantic_ai\.all_messages)\b"
)
_SECRET = re.compile(
    r"header|authori[sz]ation|cookie|api[-_.]?key|secret|password|credential|token$|url\.query"
    r"|invocation_parameters|connection_string",
    re.IGNORECASE,
)
_URL_SECRETS = re.compile(r"(?<=://)[^/@]*@|\?.*")


def kind_of(attributes: Attributes, scope: str) -> Kind | None:
    """None for a span that is not about an agent at all."""
    reported = _first(attributes, *_KIND_KEYS)
    if reported is not None:
        return _KINDS.get(str(reported).lower(), "step")
    return "step" if scope.startswith("openinference.") else None


def name_of(attributes: Attributes, kind: Kind | None) -> Any:
    if kind == "tool":
        return _first(attributes, "gen_ai.tool.name", "tool.name")
    return _first(attributes, "gen_ai.agent.name", "agent.name") if kind == "agent" else None


def request(attributes: Attributes, kind: Kind | None) -> dict[str, Any]:
    """The fields that may be known from the start."""
    given = decoded(_first(attributes, "gen_ai.tool.call.arguments", "input.value"))
    fields = {"input": given}
    messages = _messages(attributes, "gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
    if kind == "llm":
        if system := _words(decoded(attributes.get("gen_ai.system_instructions")), "text"):
            messages.insert(0, {"role": "system", "content": system})
        fields = {name: _first(attributes, *keys) for name, keys in _MODEL_REQUEST.items()}
        fields["input"] = messages or given
    elif kind == "tool":
        fields["tool_call_id"] = attributes.get("gen_ai.tool.call.id")
    elif kind == "agent":
        fields["input"] = prompt_of(messages or _messages(attributes, _HISTORY)) or given
    if kind != "llm" and kind != "tool":
        fields["conversation_id"] = _first(attributes, "gen_ai.conversation.id", "session.id")
    return known(fields)


def response(attributes: Attributes, kind: Kind | None) -> dict[str, Any]:
    keys = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
    answers = _messages(attributes, *keys)
    result = _first(attributes, "gen_ai.tool.call.result", "output.value", "final_result")
    fields = {"output": answers[-1] if answers else decoded(result)}
    if kind == "llm":  # agent spans repeat the tokens of their model calls
        fields |= {name: _first(attributes, *keys) for name, keys in _USAGE.items()}
        reasons = listed(attributes.get("gen_ai.response.finish_reasons"))
        fields["finish_reason"] = reasons[0] if reasons else attributes.get("llm.finish_reason")
    return known(fields)


def others(attributes: Attributes) -> dict[str, Any]:
    """The attributes that were not translated, less those that may hold a key."""
    return {
        # A bare name such as `status` would be taken for one of the span's own fields.
        key if "." in key else f"otel.{key}": (
            _URL_SECRETS.sub("", value) if type(value) is str and _is_url(key) else value
        )
        for key, value in attributes.items()
        if not _TRANSLATED.match(key) and not _SECRET.search(key)
    }


def _is_url(key: str) -> bool:
    return "url" in key or key == "http.target"


def _first(attributes: Attributes, *keys: str) -> Any:
    return next((attributes[key] for key in keys if key in attributes), None)


def _messages(attributes: Attributes, whole: str, *flattened: str) -> list[Message]:
    if reported := listed(decoded(attributes.get(whole))):
        return [message for one in reported for message in _from_parts(one)]
    for prefix in flattened:
        if found := [_from_flat(one) for one in _numbered(attributes, f"{prefix}.")]:
            return found
    return []


def _from_parts(message: Any) -> list[Message]:
    role, parts = field(message, "role"), listed(field(message, "parts"))
    results = [
        tool_result(part.get("id"), as_text(part.get("response", part.get("result"))))
        for part in parts
        if field(part, "type") == "tool_call_response"
    ]
    words = _words(parts, "text")
    if role != "assistant":
        return [*results, {"role": role, "content": words}] if words or not results else results
    calls = [
        tool_call(part.get("id"), part.get("name"), part.get("arguments"))
        for part in parts
        if field(part, "type") == "tool_call"
    ]
    return [assistant(words, calls, _words(parts, "reasoning") or _words(parts, "thinking"))]


def _words(parts: Any, kind: str) -> str:
    chosen = (part for part in listed(parts) if field(part, "type") == kind)
    return "".join(as_text(part.get("content", "")) for part in chosen)


def _numbered(attributes: Attributes, prefix: str) -> list[Attributes]:
    """Gather `prefix.N.key` into a list of dictionaries."""
    items: dict[int, Attributes] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) :].partition(".")
            if number.isdigit():
                rest = rest.removeprefix("message.").removeprefix("tool_call.")
                items.setdefault(int(number), {})[rest.removeprefix("function.")] = value
    return [items[number] for number in sorted(items)]


def _from_flat(message: Attributes) -> Message:
    pieces = (one.get("message_content.text", "") for one in _numbered(message, "contents."))
    role, content = message.get("role"), message.get("content") or "".join(pieces)
    if role == "tool":
        return tool_result(message.get("tool_call_id"), content)
    if role != "assistant":
        return {"role": role, "content": content}
    calls = _numbered(message, "tool_calls.")
    return assistant(
        content, [tool_call(*map(one.get, ("id", "name", "arguments"))) for one in calls]
    )
