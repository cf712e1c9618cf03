"""Convert the attributes that only one SDK uses into those that `conventions.py` reads."""

import re
from contextlib import suppress
from typing import Any

from agents_devtools_protocol.providers import api_named, chat, gemini
from agents_devtools_protocol.values import (
    Object,
    as_object,
    as_objects,
    as_text,
    decoded,
    known,
    parsed,
)
from agents_devtools_protocol.wire.shapes import messages_in
from agents_devtools_protocol.wire.tools import definitions_in

_ADK, _LANGFUSE = "gcp.vertex.agent.", "langfuse.observation."
_SAME_KINDS = "LLM", "AGENT", "TOOL", "RETRIEVER", "RERANKER", "EMBEDDING", "EVALUATOR", "GUARDRAIL"
_KINDS = {"CHAT_MODEL": "LLM", "GENERATION": "LLM", "WORKFLOW": "AGENT"}
_KINDS |= {kind: kind for kind in _SAME_KINDS}
_USAGE = {
    "input": "gen_ai.usage.input_tokens", "output": "gen_ai.usage.output_tokens",
    "cached": "gen_ai.usage.cache_read.input_tokens",
    "cache_write": "gen_ai.usage.cache_creation.input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}  # fmt: skip
# Each API format, by a member that only its whole replies have.
_REPLIES = {
    "choices": "chat",
    "stopReason": "bedrock",
    "output": "responses",
    "candidates": "gemini",
    "prompt_feedback": "gemini",
    "stop_reason": "anthropic",
}
_ENDS_ODDLY = re.compile(
    r'":(?:(?<=eason":)|(?<=ier":)|(?<=speed":)|(?<=fic_type":))'
    r' ?"(?!stop|STOP|tool|end_turn|default|standard|ON_DEMAND")'
).search


def normalize(attributes: Object) -> None:
    """Convert in place. An attribute that is already in a common convention wins."""
    for mark, read in _DIALECTS.items():
        if mark in attributes:
            rest = dict(attributes)
            with suppress(TypeError, LookupError, AttributeError):  # a foreign shape stays as it is
                common = known(read(rest))
                attributes.clear()
                attributes |= common | rest


def _adk(attributes: Object) -> Object:
    """ADK writes "{}" or "N/A" for a value that it lacks or may not send."""
    names = ("llm_request", "llm_response", "tool_call_args", "tool_response")
    given = (attributes.pop(_ADK + name, None) for name in names)
    request, reply, arguments, result = (None if one in ("{}", "N/A") else one for one in given)
    request, content = as_object(parsed(request)), as_object(parsed(reply)).get("content")
    config = as_object(request.get("config"))
    if isinstance(system := config.get("system_instruction"), str):
        system = {"parts": [{"text": system}]}
    return {
        "gen_ai.conversation.id": attributes.pop(_ADK + "session_id", None),
        "gen_ai.input.messages": gemini.messages(request | {"systemInstruction": system}) or None,
        "gen_ai.output.messages": content
        and [gemini.read({"candidates": [{"content": content}]})["output"]],
        "gen_ai.tool.definitions": definitions_in(config.get("tools")) or None,
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.result": result,
    }


def _mlflow(attributes: Object) -> Object:
    def take(name: str) -> Any:
        return decoded(attributes.pop(f"mlflow.{name}", None))

    kind = _KINDS.get(as_text(take("spanType")), "CHAIN")
    for key in attributes.keys() & {"session.id", "user.id"}:
        attributes[key] = as_text(decoded(attributes[key]))
    return (
        _step(kind, take("spanInputs"), take("spanOutputs"))
        | _counts(chat.read_openai_usage(take("chat.tokenUsage")))
        | {
            "llm.model_name": take("llm.model"),
            "llm.provider": take("llm.provider"),
            "llm.cost.total": as_object(take("llm.cost")).get("total_cost"),
        }
        | known({"gen_ai.tool.definitions": take("chat.tools")})
    )


def _langfuse(attributes: Object) -> Object:
    def take(name: str) -> Any:
        return parsed(attributes.pop(_LANGFUSE + name, None))

    kind = _KINDS.get(as_text(take("type")).upper(), "CHAIN")
    given = take("input") or parsed(attributes.pop("langfuse.trace.input", None))
    if as_object(given).keys() == {"args", "kwargs"}:  # how `@observe` records arguments
        args, kwargs = given["args"], given["kwargs"]
        given = kwargs if not args else args[0] if args[1:] == [] and not kwargs else given
    costs = {key: one for key, one in as_object(take("cost_details")).items() if _is_number(one)}
    return (
        _step(kind, given, take("output"))
        | _counts(_langfuse_usage(as_object(take("usage_details"))))
        | {
            "llm.model_name": take("model.name"),
            "llm.cost.total": costs.get("total", sum(costs.values())) if costs else None,
        }
    )


def _langfuse_usage(usage: Object) -> Object:
    """Usage is in OpenAI's form, or is disjoint counts whose names say input or output."""
    if "prompt_tokens" in usage or "input_tokens_details" in usage:
        return chat.read_openai_usage(usage)

    def total(*words: str) -> Any:
        counts = [n for key, n in usage.items() if _is_number(n) and any(w in key for w in words)]
        return sum(counts) if counts else None

    cached, written = total("cache_read", "cached"), total("cache_creation", "cache_write")
    sides = {"input": total("input", "cache"), "output": total("output", "reasoning")}
    return sides | {"cached": cached, "cache_write": written, "reasoning": total("reasoning")}


def _step(kind: str, given: Any, result: Any) -> Object:
    words: Object = {"openinference.span.kind": kind}
    if kind != "LLM":
        return words | {"input.value": given, "output.value": result}
    request = given if isinstance(given, dict) else {"messages": given}
    read = _read(result)
    return (
        words
        | {
            "gen_ai.input.messages": messages_in(request) or (given and [as_text(given)]) or None,
            "gen_ai.output.messages": read.get("output") and [read["output"]],
            "gen_ai.tool.definitions": as_objects(request.get("tools")) or None,
            "gen_ai.request.model": request.get("model"),
        }
        | _ending(read)
    )


def _read(reply: Any) -> Object:
    api = next((api for key, api in _REPLIES.items() if key in as_object(reply)), None)
    return api_named(api).read(reply) if api else {"output": reply, "attributes": {}}


def _ending(read: Object) -> Object:
    stated = read["attributes"]
    tiers = {name: stated.get(name) for name in ("service_tier", "speed")}
    return known(tiers | {"llm.finish_reason": stated.get("finish_reason")})


def ending_in(attributes: Object) -> Object:
    """The finish reason and the tier, where only a model call's output has them.

    Parsing it is slow, so its text is first searched for one that is not the usual."""
    for key in ("output.value", "gen_ai.output.messages"):
        if (text := attributes.get(key)) and (not isinstance(text, str) or _ENDS_ODDLY(text)):
            if messages := as_objects(given := parsed(text)):
                return known({"llm.finish_reason": messages[0].get("finish_reason")})
            with suppress(TypeError, LookupError, AttributeError):  # a foreign shape
                return _ending(_read(given))
    return {}


def _counts(figures: Object) -> Object:
    return {key: figures.get(name) for name, key in _USAGE.items()}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


_DIALECTS = {
    _ADK + "llm_request": _adk,
    _ADK + "tool_call_args": _adk,
    _ADK + "tool_response": _adk,
    "mlflow.spanType": _mlflow,
    _LANGFUSE + "type": _langfuse,
}
DIALECT_MARKS = frozenset(_DIALECTS)
