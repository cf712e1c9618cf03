"""Bring the messages of every convention to one shape: that of OpenAI's Chat Completions."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any
from unicodedata import normalize

from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, known, parsed

_ROLES = {
    "human": "user", "ai": "assistant", "aimessagechunk": "assistant", "model": "assistant",
    "humanmessagechunk": "user", "function": "tool", "gpt": "assistant", "bot": "assistant",
    "chatbot": "assistant",
}  # fmt: skip
_PLAIN_ROLES = ("user", "assistant", "system")
_OUR_ROLES = (*_PLAIN_ROLES, "tool")
_PLAIN_FIELDS = frozenset({"role", "parts", "content", "finish_reason"})
_MEDIA_PARTS = ("image", "image_url", "input_image", "computer_screenshot", "document", "file")
_TEXT_PARTS = ("text", "input_text", "output_text", "summary_text")
_CALL_PARTS = ("tool_call", "tool-call", "tool_use", "function_call")
_HOSTED_CALL_PARTS = ("server_tool_call", "server_tool_use", "mcp_tool_use")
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
    if (named := fields.get("role") or fields.get("type")) not in _OUR_ROLES:
        named = normalize("NFKC", as_text(named)).strip().rstrip(".:").lower()
    if named == "reasoning":
        return [{"role": "assistant", "content": None, "reasoning": as_text(fields.get("content"))}]
    return _assemble(_ROLES.get(named, named or role), _parts_of(fields), fields)


def _only_text(message: Object) -> str | None:
    """A fast path for the usual message, which has a plain role and one text."""
    if message.get("role") not in _PLAIN_ROLES or not _PLAIN_FIELDS.issuperset(message):
        return None
    content = message.get("parts", message.get("content"))
    if type(content) is list and len(content) == 1:
        [part] = content
        if isinstance(part, dict) and part.get("type") == "text":
            content = part.get("text") or part.get("content")
    return content if type(content) is str else None


def _parts_of(fields: Object) -> list[Any]:
    content = fields.get("parts", fields.get("content"))
    parts = list(content) if isinstance(content, list) else [] if content is None else [content]
    if reasoning := fields.get("reasoning") or fields.get("reasoning_content"):
        parts.insert(0, {"type": "reasoning", "content": reasoning})
    calls = fields.get("tool_calls") or fields.get("toolCalls")
    if not calls and "function_call" in fields:
        calls = as_objects([fields["function_call"]])
    for call in calls if isinstance(calls, list) else []:
        call = as_object(call)
        parts.append(
            call | as_object(call.get("function") or call.get("custom")) | {"type": "tool_call"}
        )
    return parts


def one_message(parts: list[Any], calls: Iterable[Object] = ()) -> Object:
    """The assistant's message that has these parts, and these calls of Chat Completions."""
    message = _assemble("assistant", _parts_of({"parts": parts, "tool_calls": list(calls)}), {})[-1]
    return message | {"content": message["content"] or None}


def _assemble(role: str, parts: list[Any], fields: Object) -> list[Object]:
    """Tool results among the parts become messages of their own. An unknown part stays as it is."""
    results, content, thoughts, refusals, citations = [], [], [], [], []
    calls: dict[object, Object] = {}
    hosted: dict[str, Object] = {}
    for part in parts:
        kind = as_text(part.get("type")) if isinstance(part, dict) else ""
        if not kind:
            content.append({"type": "text", "text": as_text(part)})
        elif kind in _TEXT_PARTS:
            content.append({"type": "text", "text": text_of(_first(part, "text", "content"))})
            citations += as_objects(part.get("citations") or part.get("annotations"))
        elif kind == "refusal":
            refusals.append(as_text(part.get("refusal")))
            content.append({"type": "text", "text": refusals[-1]})
        elif kind in ("reasoning", "thinking", "redacted_thinking"):
            thoughts.append(
                text_of(_first(part, "content", "text", "thinking", "reasoning", "summary"))
            )
        elif kind in _CALL_PARTS:
            call = _call(part)  # LangChain gives it as a part, and again as a call
            key = (as_text(call["id"]), call["function"]["name"]) if call["id"] else len(calls)
            calls[key] = call
        elif kind in _RESULT_PARTS:
            results.append(_result(part))
        elif kind in _HOSTED_CALL_PARTS or kind.endswith(("_tool_result", "_tool_call_response")):
            id = _first(part, "tool_use_id", "tool_call_id", "id")
            id = id or (len(hosted) if kind in _HOSTED_CALL_PARTS else next(reversed(hosted), 0))
            hosted.setdefault(as_text(id), {"name": kind.removesuffix("_tool_result")}).update(
                _hosted(kind, part)
            )
        else:
            content.append(_image(part) or part)
    if results and not (content or calls or thoughts or hosted):
        return results
    # Providers split cited text in mid-sentence, so it is joined without line breaks.
    message: Object = {"role": role, "content": _plainly(content, "" if citations else "\n")}
    if calls and not message["content"]:
        message["content"] = None
    if calls:
        message["tool_calls"] = list(calls.values())
    if (call_id := _first(fields, "tool_call_id", "toolCallId")) is not None:
        message["tool_call_id"] = call_id
    if thoughts or refusals or citations or hosted:
        extras = {
            "reasoning": "\n".join(filter(None, thoughts)),
            "hidden_reasoning": not all(thoughts),
            "refusal": "".join(refusals),
            "citations": citations,
            "hosted_tools": list(hosted.values()),
        }
        message |= {name: value for name, value in extras.items() if value}
    if role == "tool" and fields.get("status") == "error":
        message["is_error"] = True
    return [*results, message]


def _plainly(content: list[Object], separator: str) -> str | list[Object]:
    texts = []
    for part in content:
        if part.get("type") != "text":
            return content
        if part["text"]:
            texts.append(part["text"])
    return separator.join(texts)


def _hosted(kind: str, part: Object) -> Object:
    """The fields given by the call, or the result, of a tool that the provider ran."""
    if kind in _HOSTED_CALL_PARTS:
        return known(
            {"name": part.get("name"), "input": _first(part, "arguments", "args", "input")}
        )
    result = _first(part, "response", "content", "output")
    error = part.get("error") or as_object(result).get("error_code")
    if as_object(result).get("return_code"):
        error = result.get("stderr") or f"It exited with {result['return_code']}"
    if part.get("is_error"):
        error = text_of(result) or "The tool failed"
    error = as_object(error).get("message") or error
    return known({"output": result, "error": as_text(error) or None})


def _first(fields: Object, *keys: str) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def text_in(message: Object) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(as_text(part["text"]) for part in as_objects(content) if "text" in part)
    return as_text(content)


def text_of(value: Any) -> str:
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
    message = {"role": "tool", "content": _result_content(result), "tool_call_id": call_id}
    # Without an id, only the name says which call it answers.
    if not call_id and part.get("name") is not None:
        message["name"] = part["name"]
    if part.get("is_error") is True:
        message["is_error"] = True
    return message


def _result_content(result: Any) -> Any:
    if isinstance(result, str):
        return result
    parts = as_objects(result)
    if not any(part.get("type") in _MEDIA_PARTS for part in parts):
        return text_of(result)
    return _assemble("tool", parts, {})[-1]["content"]


def _image(part: Object) -> Object | None:
    fields = part | as_object(part.get("source")) | as_object(part.get("image_url"))
    fields |= as_object(as_object(part.get("image")).get("image")) | as_object(part.get("image"))
    media = as_text(_first(fields, "mime_type", "mimeType", "media_type", "mediaType"))
    labels = f"{part.get('type')} {part.get('modality')} {media}"
    if "image" not in labels and "image_url" not in part:
        return None
    place = _first(fields, "url", "uri", "image_url", "image", "data", "base64", "content", "value")
    if not isinstance(place, str):
        return None
    is_url = place.startswith(("data:", "http:", "https:", "gs:", "s3:"))
    url = place if is_url else f"data:{media or 'image/png'};base64,{place}"
    return {"type": "image_url", "image_url": {"url": url}}
