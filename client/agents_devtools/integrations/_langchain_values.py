"""Translate LangChain's messages, generations and documents."""

import re
from functools import lru_cache
from typing import Any

from agents_devtools._values.encoding import freeze_content
from agents_devtools.integrations._messages import (
    SECRET_NAME,
    Message,
    field,
    listed,
    message,
    prompt_of,
)
from agents_devtools_protocol import limits
from agents_devtools_protocol.providers.common import finish_reason, tiers_in
from agents_devtools_protocol.values import known

_DEEPEST_MESSAGE = 4
_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}

# What the framework adds for itself, which the tree and the columns show already.
_OWN_TAGS = ("seq:step:", "graph:step:", "map:key:", "branch:", "condition:", "langsmith:")
_OWN_METADATA = ("langgraph_", "ls_", "lc_", "checkpoint_", "thread_id", "_")
# LangChain copies `configurable` into the metadata, and programs pass keys in it.
_SECRET = re.compile(rf"{SECRET_NAME}|[-_.]key$")
_URL_WITH_PASSWORD = re.compile(r"[\w+]{1,30}://[^/@\s]{1,300}@")


def tags(given: Any) -> list[str] | None:
    """The program's own tags."""
    own = {one for one in listed(given) if type(one) is str and not one.startswith(_OWN_TAGS)}
    return sorted(own) or None


def metadata(given: dict[Any, Any]) -> dict[str, Any] | None:
    """The program's own metadata, without entries that may hold an API key."""
    own = {}
    for key in _own_keys(tuple(given)):
        if not (type(value := given[key]) is str and _URL_WITH_PASSWORD.match(value)):
            own[key] = value
    return own or None


@lru_cache(maxsize=256)
def _own_keys(keys: tuple[Any, ...]) -> list[str]:
    return [
        key
        for key in keys
        if type(key) is str and not key.startswith(_OWN_METADATA) and not _SECRET.search(key)
    ]


def is_message(value: Any) -> bool:
    kind: Any = type(value)
    return _is_message_class(kind)


@lru_cache(maxsize=256)
def _is_message_class(kind: Any) -> bool:
    return any(base.__name__ == "BaseMessage" for base in kind.__mro__)


def messages(given: Any) -> list[Message]:
    """A graph takes one message or a list, each as an object, a dictionary, a pair or text."""
    return [_message(one) for one in (given if isinstance(given, list) else [given])]


def _message(given: Any) -> Message:
    if isinstance(given, str):
        return {"role": "user", "content": given}
    if isinstance(given, (tuple, list)) and len(given) == 2:
        given = {"role": given[0], "content": given[1]}
    elif is_message(given) and (usual := _usual_message(vars(given))):
        return usual
    return message(
        field(given, "role") or field(given, "type"),
        field(given, "content"),
        tool_calls=field(given, "tool_calls"),
        tool_call_id=field(given, "tool_call_id"),
        status=field(given, "status"),
        reasoning=field(field(given, "additional_kwargs"), "reasoning_content"),
    )


def _usual_message(fields: dict[str, Any]) -> Message | None:
    """What `message` would give, for a text with any tool calls. Every node of a graph has one."""
    role, content = _ROLES.get(fields["type"]), fields["content"]
    has_reasoning = "reasoning_content" in fields["additional_kwargs"]
    if role is None or type(content) is not str or has_reasoning or "role" in fields:
        return None
    usual: Message = {"role": role, "content": content}
    if calls := fields.get("tool_calls"):
        usual["content"], usual["tool_calls"] = content or None, list(map(_tool_call, calls))
    elif role == "tool":
        usual["tool_call_id"] = fields["tool_call_id"]
        if fields["status"] == "error":
            usual["is_error"] = True
    return usual


def _tool_call(given: dict[str, Any]) -> Message:
    arguments = str(freeze_content(given["args"], True), "utf-8")
    function = {"name": given["name"], "arguments": arguments}
    return {"id": given.get("id"), "type": "function", "function": function}


def plain(value: Any) -> Any:
    """`value`, with the messages near its top in our shape."""
    budget = limits.HISTORY_ITEMS // 5

    def convert(item: Any, depth: int) -> Any:
        nonlocal budget
        kind = type(item)
        if kind is list or kind is dict:
            if depth >= _DEEPEST_MESSAGE or len(item) > budget:
                return item
            budget -= len(item)
            if kind is list:
                return [convert(one, depth + 1) for one in item]
            return {key: convert(one, depth + 1) for key, one in item.items()}
        if kind.__name__ == "Command" and kind.__module__.startswith("langgraph."):
            return convert(known({"update": item.update, "goto": item.goto or None}), depth)
        if kind.__name__ == "Send" and kind.__module__.startswith("langgraph."):
            return {"node": item.node}
        return _message(item) if is_message(item) else item

    return convert(value, 0)


def prompt(inputs: Any) -> Any:
    """What a graph was asked, or the answer with which a person resumed it."""
    if type(inputs).__name__ == "Command" and inputs.resume is not None:
        return inputs.resume
    if history := field(inputs, "messages"):
        return prompt_of(messages(history))
    return plain(inputs)


def answer(outputs: Any) -> Any:
    """The assistant's final message if the graph ends on one, or else the graph's state."""
    if (structured := field(outputs, "structured_response")) is not None:
        return structured
    history = listed(field(outputs, "messages"))
    if not history:
        return plain(outputs)
    last = _message(history[-1])
    if last["role"] != "assistant":
        return None
    return last if "tool_calls" in last else last["content"]


def generation(result: Any) -> dict[str, Any]:
    """The fields of a model call's span."""
    first = result.generations[0][0]
    said = field(first, "message")
    reported = (first.generation_info or {}) | (field(said, "response_metadata") or {})
    reasons = map(reported.get, ("finish_reason", "stop_reason", "stopReason", "done_reason"))
    reason = next(filter(None, reasons), field(reported.get("incomplete_details"), "reason"))
    fields = {
        "output": first.text if said is None else _message(said),
        "model": reported.get("model_name"),
        "finish_reason": finish_reason(reason),
    } | tiers_in(reported, reported.get("usage"), reported.get("token_usage"))
    usage = field(said, "usage_metadata") or {}
    if usage.get("total_cost") == 0:  # how LangChain marks a reply from its own cache
        return known(fields) | {"from_cache": True}
    totals = field(result.llm_output, "token_usage") or {}
    sent, received = usage.get("input_token_details"), usage.get("output_token_details")
    fields |= {
        "input_tokens": usage.get("input_tokens", field(totals, "prompt_tokens")),
        "output_tokens": usage.get("output_tokens", field(totals, "completion_tokens")),
        "cached_tokens": field(sent, "cache_read"),
        "cache_write_tokens": field(sent, "cache_creation"),
        "reasoning_tokens": field(received, "reasoning"),
    }
    return known(fields)


def documents(found: Any) -> list[dict[str, Any]]:
    return [
        known(
            {
                "id": field(one, "id"),
                "source": field(field(one, "metadata"), "source"),
                "content": field(one, "page_content"),
                "score": field(field(one, "metadata"), "score"),
            }
        )
        for one in listed(found)
    ]
