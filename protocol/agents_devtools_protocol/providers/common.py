"""What the formats share: joining a stream's deltas, and stating usage and an outcome."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from agents_devtools_protocol.values import Object, as_object, as_text, known

_Paths = tuple[tuple[str, tuple[str, ...]], ...]

FROM_FINISH_REASON = {"error_from": "finish_reason"}  # attributes of a failed generation

_FINISH_REASONS = {
    "tool_call": "tool_calls", "tool-calls": "tool_calls", "tool_use": "tool_calls",
    "function_call": "tool_calls", "max_tokens": "length", "max_output_tokens": "length",
    "MAX_TOKENS": "length", "model_context_window_exceeded": "length", "end_turn": "stop",
    "stop_sequence": "stop", "STOP": "stop", "FINISH": "stop", "LENGTH": "length",
    "model_length": "length",
}  # fmt: skip
# The finish reasons of a generation that failed. `sql/macros/failures.sql` knows these sentences.
_FAILURES = {
    "The provider blocked the reply": (
        "content_filter", "content_filtered", "guardrail_intervened", "safety", "recitation",
        "language", "blocklist", "prohibited_content", "spii", "image_safety", "image_recitation",
        "image_prohibited_content", "escalation", "pup_limited_disabled", "model_armor",
        "sensitive", "error_toxic",
    ),
    "The model refused to answer": ("refusal",),
    "The model's reply was malformed": (
        "malformed_function_call", "malformed_response", "unexpected_tool_call",
        "malformed_tool_use", "malformed_model_output", "schema_enforcement_failed", "repetition",
    ),
    "The model made too many tool calls": ("too_many_tool_calls",),
    "The provider could not finish the reply": (
        "error", "abort", "insufficient_system_resource", "network_error",
    ),
    # Only Gemini's OTHER is a failure. The AI SDK says `other` for a reason that it does not know.
    "The generation failed": (
        "OTHER", "image_other", "no_image", "missing_thought_signature", "incomplete",
    ),
}  # fmt: skip
_FAILURE_BY_REASON = {one: words for words, reasons in _FAILURES.items() for one in reasons}
_LONGEST_DETAIL = 500
_NOT_BILLED = re.compile(
    r"(?i)cost|time|duration|latency|per_?sec|_ms$|total_?token|text_?tokens|\.TEXT\."
    r"|prediction_tokens|prompt_cache_miss|web_fetch_requests|5m"
).search
_TIER_NAMES = ("service_tier", "serviceTier", "traffic_type", "trafficType")
_NAME_A_TIER = frozenset({*_TIER_NAMES, "extra_properties", "speed", "performanceConfig"})
_TIER_PREFIX = re.compile("^(on_demand|traffic_type|service_tier)_")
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
    return _FINISH_REASONS.get(reason := as_text(reported), reason) or None


def failure_of(reason: Any) -> str | None:
    """The error of a generation that ended for this reason, or None if it did not fail.

    Libraries and gateways respell a reason: `FinishReason.SAFETY`, `content_filter: OTHER`."""
    if not isinstance(reason, str) or reason in ("stop", "tool_calls"):
        return None
    for word in re.findall(r"[\w-]+", reason[:100]):
        plain = word.lower().replace("-", "_")
        if words := _FAILURE_BY_REASON.get(word) or _FAILURE_BY_REASON.get(plain):
            return f"{words} (finish reason {word})"
    return None


def error_text(error: Any) -> str | None:
    """The message in any provider's form of error."""
    if not error:
        return None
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
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        if is_whole or _is_count_as_text(value):
            return int(value)
    return None


def _is_count_as_text(value: Any) -> bool:
    return type(value) is str and value.isdecimal() and len(value) < 20


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_numbers(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return int(value) if _is_count_as_text(value) else value


def counts_in(value: Any, path: str = "") -> Iterator[str]:
    """The path of each number above zero. An item of a list is named by its first text."""
    if isinstance(value, dict):
        for key, one in value.items():
            if one:
                yield from counts_in(one, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for one in value:
            name = next((text for text in as_object(one).values() if isinstance(text, str)), "")
            yield from counts_in(one, f"{path}.{name}")
    elif type(value) in (int, float) and value > 0:
        yield path


def tier(*reported: Any) -> str | None:
    """The service tier, named as in the price list. Of several, one that is not the usual wins."""
    names = [_TIER_PREFIX.sub("", as_text(one).lower()) for one in reported if one]
    return min(names, key=is_usual, default=None)


def tiers_in(*places: Any) -> Object:
    """The attributes `service_tier` and `speed`, from a reply and its usage. A gateway may put
    them in either, whatever format it speaks."""
    tiers, speeds = [], []
    for one in places:
        if not isinstance(one, dict) or _NAME_A_TIER.isdisjoint(one):
            continue
        if "extra_properties" in one:  # Vertex's, in the format of Chat Completions
            one = as_object(as_object(one["extra_properties"]).get("google")) | one
        for name in _TIER_NAMES:
            if name in one:
                tiers.append(as_object(one[name]).get("type", one[name]))
        if isinstance(one.get("speed"), str):  # a number is a measurement
            speeds.append(one["speed"])
        if "performanceConfig" in one:
            speeds.append(as_object(one["performanceConfig"]).get("latency"))
    return {
        "service_tier": tier(*tiers) if tiers else None,
        "speed": tier(*speeds) if speeds else None,
    }


def is_usual(tier_or_speed: str | None) -> bool:
    return tier_or_speed in _USUAL_TIERS


def read_usage(usage: Any, paths: Mapping[str, tuple[str, ...]]) -> Object:
    """`paths` says where to find `input`, `output`, `cached`, `cache_write`, `reasoning` and
    `total`. Any other figure that may be billed is named in `other`."""
    usage = as_object(usage)
    if str in map(type, usage.values()) and any(map(_is_count_as_text, usage.values())):
        usage = _with_numbers(usage)  # or the price list would not see the details
    figures: Object = {}
    read: tuple[str, ...] = ()
    for name, places in _places_among(tuple(usage), tuple(paths.items())):
        read += places
        if (figure := count(usage, *places)) is not None:
            figures[name] = figure
    rest = {key: one for key, one in usage.items() if key not in read or type(one) is not int}
    other = [path for path in counts_in(rest) if path not in read and not _NOT_BILLED(path)]
    return figures | {"usage": usage or None, "other": other}


@lru_cache(maxsize=256)
def _places_among(keys: tuple[str, ...], paths: _Paths) -> _Paths:
    """Those that begin with one of the keys. Cached, since a provider gives the same each time."""
    found = (
        (name, tuple(one for one in places if one.partition(".")[0] in keys))
        for name, places in paths
    )
    return tuple((name, places) for name, places in found if places)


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
    if failure := failure_of(reason):
        error = error or _with_detail(failure, output or {})
        attributes |= FROM_FINISH_REASON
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


def _with_detail(failure: str, output: Object) -> str:
    details = as_object(output.get("stop_details"))
    said = output.get("finish_message") or details.get("explanation") or details.get("category")
    return f"{failure}: {as_text(said)[:_LONGEST_DETAIL]}" if said else failure


def with_other_choices(choices: list[Object], reasons: Iterable[Any] = ()) -> Object | None:
    """The first choice decides the call's status, so any other that failed says so itself."""
    if len(choices) < 2:
        return choices[0] if choices else None
    for choice, reason in list(zip(choices, reasons, strict=False))[1:]:
        choice |= known({"error": failure_of(reason)})
    return choices[0] | {"other_choices": choices[1:]}


def user_in(request: Object) -> str | None:
    """The end user that a request names."""
    of_anthropic = as_object(request.get("metadata")).get("user_id")
    for one in (request.get("user"), request.get("safety_identifier"), of_anthropic):
        if type(one) in (str, int) and one != "":
            return str(one)[:200]
    return None
