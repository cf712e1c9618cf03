"""The `anthropic` client: Messages."""

from types import ModuleType
from typing import Any

from agents_devtools._integration import Integration
from agents_devtools.integrations._clients import hook_client
from agents_devtools.integrations._messages import (
    Message,
    as_text,
    assistant,
    content_of,
    field,
    listed,
    reasoning_of,
    tool_call,
    tool_result,
)
from agents_devtools.integrations._replies import Api, Reply

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}


def install(integration: Integration, anthropic: ModuleType) -> None:
    hook_client(integration, anthropic, {"/v1/messages": Api(_messages, _read_body, _read_event)})


def _messages(body: dict[str, Any]) -> list[Message]:
    messages: list[Message] = []
    if isinstance(system := body.get("system"), str | list | tuple):
        messages.append({"role": "system", "content": content_of(system)})
    for message in listed(body.get("messages")):
        role, blocks = field(message, "role"), field(message, "content")
        calls = []
        for block in listed(blocks):
            kind = field(block, "type")
            if kind == "tool_use":
                calls.append(tool_call(*(field(block, key) for key in ("id", "name", "input"))))
            elif kind == "tool_result":
                result = content_of(field(block, "content"))
                messages.append(tool_result(field(block, "tool_use_id"), result))
        if role == "assistant":
            messages.append(assistant(content_of(blocks), calls, reasoning_of(blocks)))
        elif content := content_of(blocks):
            messages.append({"role": role, "content": content})
    return messages


def _read_body(reply: Reply, body: dict[str, Any]) -> None:
    reply.error = body.get("error")
    reply.note(model=body.get("model"))
    for index, block in enumerate(body.get("content") or ()):
        _read_block(reply, index, block)
    _read_ending(reply, body.get("stop_reason"), body.get("usage") or {})


def _read_block(reply: Reply, index: int, block: dict[str, Any]) -> None:
    """Read a block, or a delta that adds to it."""
    if words := block.get("text"):
        reply.text.append(words)
    elif thought := block.get("thinking"):
        reply.reasoning.append(thought)
    elif block.get("type") == "tool_use":
        reply.calls[index] = (block.get("id"), block.get("name"), [as_text(block.get("input", {}))])
    elif block.get("partial_json") and index in reply.calls:
        pieces = reply.calls[index][2]
        if pieces == ["{}"]:  # a streamed block begins with this placeholder
            pieces.clear()
        pieces.append(block["partial_json"])


def _read_ending(reply: Reply, reason: Any, usage: dict[str, Any]) -> None:
    reply.note(
        finish_reason=_FINISH_REASONS.get(reason, reason),
        output_tokens=usage.get("output_tokens"),
        reasoning_tokens=field(usage.get("output_tokens_details"), "thinking_tokens"),
        cached_tokens=usage.get("cache_read_input_tokens"),
        cache_write_tokens=usage.get("cache_creation_input_tokens"),
    )
    # Anthropic counts the cache beside the input; we count it within.
    if (uncached := usage.get("input_tokens")) is not None:
        cache = reply.fields.get("cached_tokens", 0) + reply.fields.get("cache_write_tokens", 0)
        reply.note(input_tokens=uncached + cache)


def _read_event(reply: Reply, event: dict[str, Any]) -> None:
    kind = event.get("type")
    if kind == "content_block_delta":
        _read_block(reply, event["index"], event["delta"])
    elif kind == "content_block_start":
        _read_block(reply, event["index"], event["content_block"])
    elif kind == "message_start":
        _read_body(reply, event["message"])
        reply.fields.pop("output_tokens", None)  # not yet the real figure
    elif kind == "message_delta":
        _read_ending(reply, event["delta"].get("stop_reason"), event.get("usage") or {})
    elif kind == "message_stop":
        reply.is_over = True
    elif kind == "error":
        reply.error = event.get("error") or event
