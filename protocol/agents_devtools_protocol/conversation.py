"""Bring the messages of every convention to one shape: that of OpenAI's Chat Completions."""

from itertools import takewhile
from typing import Any

from agents_devtools_protocol.values import Object, as_object, as_text, known, parsed

_ROLES = {
    "human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "model": "assistant",
    "function": "tool",
}  # fmt: skip
_PLAIN_ROLES = ("user", "assistant", "system")
_PLAIN_FIELDS = frozenset({"role", "parts", "content", "finish_reason"})
_TEXT_PARTS = ("text", "input_text", "output_text", "summary_text")
_CALL_PARTS = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULT_PARTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")


def read_messages(value: Any, role: str = "user") -> list[Object]:
    """`role` is for messages that name none."""
    value = parsed(value)
    items = value if isinstance(value, list) else [] if value is None else [value]
    messages = []
    for item in items:
        if type(item) is dict and (text := _only_text(item)) is not None:
            messages.append({"role": item["role"], "content": text})
        else:
            messages += _read_message(item, role)
    return messages


def read_reply(value: Any) -> Object | None:
    """A model's output as one message. Some APIs give the text and each call as separate items."""
    everything = read_messages(value, "assistant")
    if len(everything) == 1 and everything[0]["role"] == "assistant":
        return everything[0]
    # An agent's output may retell the whole exchange; the reply is what follows the last result.
    messages = list(takewhile(lambda one: one["role"] == "assistant", reversed(everything)))[::-1]
    if len(messages) < 2:
        return messages[0] if messages else None
    parts = [part for message in messages for part in _parts_of(message)]
    return _assemble("assistant", parts, {})[-1]


def _read_message(item: Any, role: str) -> list[Object]:
    if isinstance(item, list):
        if len(item) == 2 and isinstance(item[0], str):  # LangChain's (role, text)
            item = [{"role": item[0], "content": item[1]}]
        return read_messages(item, role)
    if not isinstance(item, dict):
        return [{"role": role, "content": as_text(item)}]
    kind = item.get("type")
    if "role" not in item and kind in (*_CALL_PARTS, *_RESULT_PARTS, "reasoning"):
        return _assemble("assistant", [item], {})
    fields = as_object(item.get("kwargs") or item.get("data")) or item
    named = as_text(fields.get("role") or fields.get("type"))
    if named == "reasoning":
        return [{"role": "assistant", "content": None, "reasoning": as_text(fields.get("content"))}]
    return _assemble(_ROLES.get(named, named or role), _parts_of(fields), fields)


def _only_text(message: Object) -> str | None:
    """Most messages are a plain role and one text, and can be spared the general way."""
    if message.get("role") not in _PLAIN_ROLES or not _PLAIN_FIELDS.issuperset(message):
        return None
    content = message.get("parts", message.get("content"))
    if type(content) is list and len(content) == 1 and as_object(content[0]).get("type") == "text":
        content = content[0].get("text") or content[0].get("content")
    return content if type(content) is str else None


def _parts_of(fields: Object) -> list[Any]:
    content = fields.get("parts", fields.get("content"))
    parts = list(content) if isinstance(content, list) else [] if content is None else [content]
    if fields.get("reasoning"):
        parts.insert(0, {"type": "reasoning", "content": fields["reasoning"]})
    calls = fields.get("tool_calls") or fields.get("toolCalls")
    for call in calls if isinstance(calls, list) else []:
        parts.append(
            as_object(call) | as_object(as_object(call).get("function")) | {"type": "tool_call"}
        )
    return parts


def _assemble(role: str, parts: list[Any], fields: Object) -> list[Object]:
    """Tool results among the parts become messages of their own."""
    results, content, calls, thoughts = [], [], [], []
    for part in parts:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind is None:
            content.append({"type": "text", "text": as_text(part)})
        elif kind in _TEXT_PARTS:
            content.append({"type": "text", "text": as_text(_first(part, "text", "content"))})
        elif kind in ("reasoning", "thinking"):
            thoughts.append(_text_of(_first(part, "content", "text", "thinking", "summary")))
        elif kind in _CALL_PARTS:
            calls.append(_call(part))
        elif kind in _RESULT_PARTS:
            results.append(_result(part))
        else:
            content.append(_image(part) or part)
    if results and not (content or calls or thoughts):
        return results
    is_plain = all(part.get("type") == "text" for part in content)
    message: Object = {"role": role}
    message["content"] = "\n".join(p["text"] for p in content if p["text"]) if is_plain else content
    if calls and not message["content"]:
        message["content"] = None
    extras = {
        "tool_calls": calls or None,
        "tool_call_id": _first(fields, "tool_call_id", "toolCallId"),
        "reasoning": "\n".join(filter(None, thoughts)) or None,
    }
    return [*results, message | known(extras)]


def _first(fields: Object, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _text_of(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(p, dict) and "text" in p for p in value):
        return "\n".join(as_text(part["text"]) for part in value)
    return as_text(value)


def _call(part: Object) -> Object:
    function = {
        "name": as_text(_first(part, "name", "toolName")),
        "arguments": as_text(_first(part, "arguments", "args", "input")),
    }
    return {
        "id": _first(part, "call_id", "toolCallId", "id"),
        "type": "function",
        "function": function,
    }


def _result(part: Object) -> Object:
    result = _first(part, "response", "result", "output", "content")
    if isinstance(result, dict) and result.keys() == {"type", "value"}:  # Vercel wraps it
        result = result["value"]
    call_id = _first(part, "call_id", "toolCallId", "tool_use_id", "id")
    return {"role": "tool", "content": _text_of(result), "tool_call_id": call_id}


def _image(part: Object) -> Object | None:
    fields = part | as_object(part.get("source")) | as_object(part.get("image_url"))
    fields |= as_object(as_object(part.get("image")).get("image")) | as_object(part.get("image"))
    media = as_text(_first(fields, "mime_type", "mimeType", "media_type", "mediaType"))
    if "image" not in f"{part.get('type')} {part.get('modality')} {media}":
        return None
    place = _first(fields, "url", "uri", "image_url", "image", "data", "content", "value")
    if not isinstance(place, str):
        return None
    is_url = place.startswith(("data:", "http:", "https:"))
    url = place if is_url else f"data:{media or 'image/png'};base64,{place}"
    return {"type": "image_url", "image_url": {"url": url}}
