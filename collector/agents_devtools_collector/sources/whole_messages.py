"""Read all that stands in and beside a list of messages, or else say what would be left out."""

import re

from agents_devtools_collector.conversation.messages import ROLES, tool_calls_in
from agents_devtools_collector.store.entries import BadEntry
from agents_devtools_protocol.conversation import read_messages
from agents_devtools_protocol.providers import api_named
from agents_devtools_protocol.providers.common import count
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, known
from agents_devtools_protocol.wire.history import HISTORY_NAMES
from agents_devtools_protocol.wire.shapes import messages_in

_TELLS_MORE = re.compile(
    r"(?i)(?:\w+_)?usage|(?:total_?)?cost(?:_?usd)?|(?:input|prompt|total)_?tokens"
    r"|response|outputs?|completion|events|spans|observations|tool_?calls"
).fullmatch
_TOOL_PART = re.compile(r"(?:dynamic-)?tool(?!_)").match  # as `toolCall` or `tool-weather`
_FIGURES = ("inputTokens", "outputTokens", "cachedTokens", "costUsd")
_ALSO_BILLED = ("cache_write_tokens", "reasoning_tokens", "usage", "other_usage", "service_tier")


def read_whole(request: Object) -> tuple[list[Object], dict[int, Object]]:
    """The messages, and by the place of a reply what it reports of its call. Raises BadEntry."""
    messages = messages_in(request)
    items = as_objects(next((request[name] for name in HISTORY_NAMES if name in request), None))
    reported = _reported(items, messages)
    beside = dict(request)
    # The reply is one of its members, or the two have been merged.
    for name, value in [*request.items(), ("output", request)]:
        if (fields := read_response(value)) and (reply := fields.pop("output", None)):
            if messages and messages[-1]["role"] == "assistant" and _is_same(messages[-1], reply):
                messages.pop()
            reported[len(messages)] = fields
            messages.append(reply)
            beside = {key: one for key, one in beside.items() if key not in (name, "usage")}
            break
    check_beside(beside)
    _check(items, messages)
    return messages, reported


def read_response(value: object) -> Object | None:
    """The fields of `span:end`, if this is a provider's whole reply."""
    reply = as_object(value)
    if as_objects(reply.get("choices")):
        return api_named("chat").read(reply)
    if as_objects(reply.get("candidates")):
        return api_named("gemini").read(reply)
    if reply.get("object") == "response" and "output" in reply:
        return api_named("responses").read(reply)
    if reply.get("type") == "message" and "stop_reason" in reply:
        return api_named("anthropic").read(reply)
    return None


def check_beside(members: Object) -> None:
    """Raises BadEntry if a member beside the messages tells more of what the agent did."""
    for name, value in members.items():
        if value and _TELLS_MORE(name):
            raise BadEntry(
                f"we would leave out the `{name[:40]}` beside its messages; "
                "to see only those, save their list by itself"
            )


def _check(items: list[Object], messages: list[Object]) -> None:
    roles = {one["role"] for one in messages}
    if "assistant" not in roles and (unknown := roles - ROLES.keys()):
        role = min(unknown)[:40]
        raise BadEntry(f"no message has the role `assistant`, and `{role}` is not a known role")
    if roles.isdisjoint(("user", "assistant")):
        raise BadEntry("no message is the user's or the assistant's")
    replies = [one for one in messages if one["role"] == "assistant"]
    parts = (part for one in replies for part in as_objects(one.get("content")))
    if (
        any(_TOOL_PART(as_text(part.get("type"))) for part in parts)
        or not all(call.name for one in replies for call in tool_calls_in(one))
        or any(map(_has_unread_calls, items))
    ):
        raise BadEntry("its messages have tool calls in a form that we do not read")


def _has_unread_calls(item: Object) -> bool:
    calls = item.get("tool_calls")
    return bool(item.get("toolInvocations")) or (isinstance(calls, str) and "{" in calls)


def _is_same(message: Object, reply: Object) -> bool:
    said = [(one.get("content") or None, tool_calls_in(one)) for one in (message, reply)]
    return said[0] == said[1]


def _reported(items: list[Object], messages: list[Object]) -> dict[int, Object]:
    """LangChain keeps each call's usage in its message, and so do many programs."""
    holders = [as_object(one.get("kwargs") or one.get("data")) or one for one in items]
    if not any(one.get("usage") or one.get("usage_metadata") for one in holders):
        return {}
    places = [place for place, one in enumerate(messages) if one["role"] == "assistant"]
    replies = [one for one in holders if read_messages([one])[-1]["role"] == "assistant"]
    if len(places) != len(replies):
        raise BadEntry("we cannot tell which call each `usage` in its messages belongs to")
    return {
        place: fields for place, one in zip(places, replies, strict=True) if (fields := _usage(one))
    }


def _usage(message: Object) -> Object:
    if not (usage := as_object(message.get("usage_metadata") or message.get("usage"))):
        return {}
    if "input_token_details" in usage:  # LangChain's
        cached, written = (
            count(usage, f"input_token_details.cache_{name}") for name in ("read", "creation")
        )
        details = known({"cached_tokens": cached, "cache_write_tokens": written})
        totals = {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
        usage = totals | {"input_tokens_details": details}
    is_anthropic = "cache_read_input_tokens" in usage and "prompt_tokens" not in usage
    api = "anthropic" if is_anthropic else "bedrock" if "inputTokens" in usage else "chat"
    read = api_named(api).read({"usage": usage})
    if "inputTokens" not in read:
        raise BadEntry("its messages have a `usage` in a form that we do not read")
    about = as_object(message.get("response_metadata"))
    model = as_text(message.get("model") or about.get("model_name") or about.get("model"))
    attributes = known({name: read["attributes"].get(name) for name in _ALSO_BILLED})
    fields = {name: read.get(name) for name in _FIGURES}
    return known(fields | {"model": model or None, "attributes": attributes})
