"""What the formats share: joining a stream's deltas, and stating usage and an outcome."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from agents_devtools_protocol.values import Object, as_object, as_text, known

_FINISH_REASONS = {
    "tool_call": "tool_calls", "tool-calls": "tool_calls", "tool_use": "tool_calls",
    "function_call": "tool_calls", "max_tokens": "length", "max_output_tokens": "length",
    "MAX_TOKENS": "length", "model_context_window_exceeded": "length", "end_turn": "stop",
    "stop_sequence": "stop", "STOP": "stop", "FINISH": "stop", "LENGTH": "length",
}  # fmt: skip
_NOT_BILLED = re.compile(
    r"(?i)cost|time|duration|latency|per_?sec|_ms$|total_?token|text_?tokens|\.TEXT\."
    r"|prediction_tokens|prompt_cache_miss|web_fetch_requests|5m"
).search
_USUAL_TIERS = (None, "", "auto", "default", "standard", "on_demand", "unspecified")


class Deltas(list[str]):
    """The deltas of a text that is still arriving. Appending to a str would copy it each time."""


def append(into: Object, key: str, delta: str) -> None:
    if not isinstance(so_far := into.get(key), Deltas):
        so_far = into[key] = Deltas([so_far] if isinstance(so_far, str) else [])
    so_far.append(delta)


def joined(value: Any) -> Any:
    if isinstance(value, Deltas):
        return "".join(value)
    if isinstance(value, dict):
        return {key: joined(one) for key, one in value.items()}
    return [joined(one) for one in value] if isinstance(value, list) else value


def finish_reason(reported: Any) -> str | None:
    return _FINISH_REASONS.get(as_text(reported), as_text(reported)) or None


def error_text(error: Any) -> str | None:
    """The message in any provider's form of error."""
    while isinstance(error, list) and len(error) == 1:
        error = error[0]
    for key in ("error", "message", "Message", "detail"):
        if inner := as_object(error).get(key):
            return error_text(inner)
    return as_text(error) if error else None


def count(usage: Object, *paths: str) -> int | None:
    """The first of these dotted paths that holds a whole number."""
    for path in paths:
        value: Any = usage
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if type(value) is int or (type(value) is float and value.is_integer()):
            return int(value)
    return None


def counts_in(value: Any, path: str = "") -> Iterator[str]:
    """The path of each number above zero. An item of a list is named by its first text."""
    if isinstance(value, dict):
        for key, one in value.items():
            yield from counts_in(one, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for one in value:
            name = next((text for text in as_object(one).values() if isinstance(text, str)), "")
            yield from counts_in(one, f"{path}.{name}")
    elif type(value) in (int, float) and value > 0:
        yield path


def tier(reported: Any) -> str | None:
    """The service tier, named as in the price list."""
    name = as_text(reported).lower().removeprefix("on_demand_")
    return name.removeprefix("traffic_type_").removeprefix("service_tier_") or None


def is_usual(tier_or_speed: str | None) -> bool:
    return tier_or_speed in _USUAL_TIERS


def read_usage(usage: Any, paths: Mapping[str, tuple[str, ...]]) -> Object:
    """`paths` says where to find `input`, `output`, `cached`, `cache_write`, `reasoning` and
    `total`. Any other figure that may be billed is named in `other`."""
    usage = as_object(usage)
    figures: Object = {}
    read: tuple[str, ...] = ()
    for name, places in paths.items():
        read += places
        if (figure := count(usage, *places)) is not None:
            figures[name] = figure
    other = [path for path in counts_in(usage) if path not in read and not _NOT_BILLED(path)]
    return figures | {"usage": usage or None, "other": other}


def with_cache_as_input(figures: Object) -> Object:
    """Add cached tokens to the input, for a provider that counts them separately."""
    if "input" in figures:
        figures["input"] += figures.get("cached", 0) + figures.get("cache_write", 0)
    return figures


def outcome(
    output: Object | None, model: Any, reason: Any, figures: Object, error: Any, **attributes: Any
) -> Object:
    """The fields of `span:end`."""
    reason = finish_reason(reason)
    if reason == "stop" and output and output.get("tool_calls"):
        reason = "tool_calls"
    attributes |= {
        "finish_reason": reason,
        "cache_write_tokens": figures.get("cache_write"),
        "reasoning_tokens": figures.get("reasoning"),
        "usage": figures.get("usage"),
        "other_usage": figures.get("other") or None,
    }
    fields = {
        "output": output,
        "model": model if model and isinstance(model, str) else None,
        "error": error_text(error),
        "inputTokens": figures.get("input"),
        "outputTokens": figures.get("output"),
        "cachedTokens": figures.get("cached"),
        "costUsd": figures.get("cost"),
    }
    return known(fields) | {"attributes": known(attributes)}


def with_other_choices(choices: list[Object]) -> Object | None:
    if not choices:
        return None
    return choices[0] | ({"other_choices": choices[1:]} if choices[1:] else {})


def user_in(request: Object) -> str | None:
    """The end user that a request names."""
    of_anthropic = as_object(request.get("metadata")).get("user_id")
    for one in (request.get("user"), request.get("safety_identifier"), of_anthropic):
        if type(one) in (str, int) and one != "":
            return str(one)[:200]
    return None
