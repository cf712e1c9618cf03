"""Build the one shape of message, that of Chat Completions, from any library's pieces."""

import json
from typing import Any

import msgspec

from agents_devtools._values import freeze

Message = dict[str, Any]

_decode = msgspec.json.Decoder().decode


def field(value: Any, name: str) -> Any:
    """Libraries take dictionaries and their own models alike."""
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def listed(value: Any) -> list[Any] | tuple[Any, ...]:
    """Any other iterable is left alone, since reading it could use it up."""
    return value if isinstance(value, list | tuple) else ()


def decoded(value: Any) -> Any:
    """The value that a JSON text holds; anything else as it is."""
    if not isinstance(value, str | bytes | bytearray):
        return value
    try:
        return _decode(value)
    except ValueError:
        try:
            return json.loads(value)  # slower, but takes a lone surrogate
        except ValueError:
            return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else bytes(freeze(value)).decode()


def tool_call(id: str | None, name: str | None, arguments: Any) -> dict[str, Any]:
    function = {"name": name, "arguments": "{}" if arguments is None else as_text(arguments)}
    return {"id": id, "type": "function", "function": function}


def tool_result(id: str | None, result: Any) -> Message:
    return {"role": "tool", "tool_call_id": id, "content": result}


def assistant(content: Any, calls: list[dict[str, Any]], reasoning: str = "") -> Message:
    message = {"role": "assistant", "content": content or None}
    if calls:
        message["tool_calls"] = calls
    if reasoning:
        message["reasoning"] = reasoning
    return message


def content_of(blocks: Any) -> Any:
    """Text, or text and image parts. Tool use and reasoning are reported beside the content."""
    if blocks is None or isinstance(blocks, str):
        return blocks
    if not isinstance(blocks, list | tuple):
        return as_text(blocks)
    parts = [part for block in blocks if (part := _part(block)) is not None]
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def reasoning_of(blocks: Any) -> str:
    thoughts = (field(block, "thinking") or field(block, "reasoning") for block in listed(blocks))
    return "".join(thought for thought in thoughts if isinstance(thought, str))


def prompt_of(messages: list[Message]) -> Any:
    """What the user said last: text, or the whole message if it holds more than text."""
    for message in reversed(messages):
        if message.get("role") == "user":
            content = message.get("content")
            return content if isinstance(content, str) else [message]
    return messages or None


_TOLD_ELSEWHERE = frozenset(
    {"tool_use", "tool_result", "tool_call", "function_call", "thinking", "reasoning"}
)


def _part(block: Any) -> dict[str, Any] | None:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    kind = field(block, "type")
    if kind in _TOLD_ELSEWHERE:
        return None
    if isinstance(words := field(block, "text") or field(block, "refusal"), str):
        return {"type": "text", "text": words}
    if kind in ("image", "image_url", "input_image") and (url := _image_url(block)):
        return {"type": "image_url", "image_url": {"url": url}}
    if kind is None:
        return {"type": "text", "text": as_text(block)}
    return None if kind in ("text", "output_text") else {"type": "text", "text": f"<{kind}>"}


def _image_url(block: Any) -> Any:
    source = field(block, "image_url") or field(block, "source") or block
    if isinstance(source, str):
        return source
    if isinstance(data := field(source, "data") or field(source, "base64"), str):
        return f"data:{field(source, 'media_type') or field(source, 'mime_type')};base64,{data}"
    return field(source, "url")
