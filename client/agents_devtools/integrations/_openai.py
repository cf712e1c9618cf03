"""The `openai` client: Chat Completions and Responses."""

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
    tool_call,
    tool_result,
)
from agents_devtools.integrations._replies import Api, Reply


def install(integration: Integration, openai: ModuleType) -> None:
    apis = {
        "/chat/completions": Api(_chat_messages, _read_completion, _read_completion),
        "/responses": Api(_response_messages, _read_response, _read_response_event),
    }
    hook_client(integration, openai, apis)


def _chat_messages(body: dict[str, Any]) -> object:
    return body.get("messages")


def _read_completion(reply: Reply, body: dict[str, Any]) -> None:
    """A chunk has the form of a whole completion, with `delta` for `message`."""
    reply.error = body.get("error") or reply.error
    if model := body.get("model"):
        reply.fields["model"] = model
    if usage := body.get("usage"):
        _read_usage(reply, usage, "prompt_tokens", "completion_tokens")
    for choice in body.get("choices") or ():
        if choice.get("index"):
            continue
        if reason := choice.get("finish_reason"):
            reply.fields["finish_reason"] = reason
        message = choice.get("delta") or choice.get("message") or {}
        if words := content_of(message.get("content")) or message.get("refusal"):
            reply.text.append(as_text(words))
        if thought := message.get("reasoning_content") or message.get("reasoning"):
            reply.reasoning.append(as_text(thought))
        for position, call in enumerate(message.get("tool_calls") or ()):
            function = call.get("function") or call.get("custom") or {}
            begun: tuple[Any, Any, list[str]] = (call.get("id"), function.get("name"), [])
            index = call.get("index")
            pieces = reply.calls.setdefault(position if index is None else index, begun)[2]
            pieces.append(as_text(function.get("arguments") or function.get("input") or ""))


def _read_usage(reply: Reply, usage: dict[str, Any], sent: str, received: str) -> None:
    reply.note(
        input_tokens=usage.get(sent),
        output_tokens=usage.get(received),
        cached_tokens=field(usage.get(f"{sent}_details"), "cached_tokens"),
        cache_write_tokens=field(usage.get(f"{sent}_details"), "cache_write_tokens"),
        reasoning_tokens=field(usage.get(f"{received}_details"), "reasoning_tokens"),
    )


def _response_messages(body: dict[str, Any]) -> list[Message]:
    instructions = body.get("instructions")
    system = [{"role": "system", "content": instructions}] if isinstance(instructions, str) else []
    return system + messages_of_items(body.get("input"))


def messages_of_items(items: Any) -> list[Message]:
    """Translate the input or output of the Responses API."""
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    messages: list[Message] = []
    for item in listed(items):
        kind = field(item, "type")
        if kind in ("function_call", "custom_tool_call"):
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(assistant(None, []))
            messages[-1].setdefault("tool_calls", []).append(tool_call(*_call_of(item)))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            messages.append(tool_result(field(item, "call_id"), content_of(field(item, "output"))))
        elif role := field(item, "role"):
            messages.append({"role": role, "content": content_of(field(item, "content"))})
        elif kind != "reasoning":
            messages.append(assistant(f"<{kind}>", []))
    return messages


def _call_of(item: Any) -> tuple[Any, Any, Any]:
    arguments = field(item, "arguments") or field(item, "input") or ""
    return field(item, "call_id"), field(item, "name"), arguments


def _read_response(reply: Reply, body: dict[str, Any]) -> None:
    reply.error = body.get("error")
    if usage := body.get("usage"):
        _read_usage(reply, usage, "input_tokens", "output_tokens")
    if items := body.get("output"):
        reply.text, reply.reasoning, reply.calls = [], [], {}
        for item in items:
            _read_item(reply, item)
    reason = field(body.get("incomplete_details"), "reason")
    if body.get("status") == "completed":
        reason = "tool_calls" if reply.calls else "stop"
    reply.note(
        model=body.get("model"), finish_reason="length" if reason == "max_output_tokens" else reason
    )


def _read_item(reply: Reply, item: dict[str, Any]) -> None:
    kind = item.get("type")
    if kind == "message":
        reply.text.append(as_text(content_of(item.get("content")) or ""))
    elif kind == "reasoning" and (
        thought := content_of(item.get("summary") or item.get("content"))
    ):
        reply.reasoning.append(as_text(thought))
    elif kind in ("function_call", "custom_tool_call"):
        id, name, arguments = _call_of(item)
        reply.calls[id] = (id, name, [as_text(arguments)])


def _read_response_event(reply: Reply, event: dict[str, Any]) -> None:
    kind = event.get("type")
    if kind in ("response.output_text.delta", "response.refusal.delta"):
        reply.text.append(event["delta"])
    elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
        reply.reasoning.append(event["delta"])
    elif kind == "response.output_item.done" and event["item"].get("type") == "function_call":
        _read_item(reply, event["item"])
    elif kind in ("response.completed", "response.incomplete", "response.failed"):
        _read_response(reply, event["response"])
        reply.is_over = True
    elif kind == "error" or event.get("error"):
        reply.error = event.get("error") or event.get("message") or event
