"""How each provider documents its prompt cache. docs/context.md names the sources."""

import re
from functools import lru_cache
from typing import NamedTuple

from agents_devtools_protocol.values import Object, as_object, as_text

_MINUTE, _HOUR = 60, 3600
_LIFETIMES = {"5m": 5 * _MINUTE, "30m": 30 * _MINUTE, "1h": _HOUR, "12h": 12 * _HOUR,
              "24h": 24 * _HOUR, "in_memory": 5 * _MINUTE}  # fmt: skip
_CLAUDE_MINIMUMS = (
    (r"(opus|fable|mythos)-5", 512),
    (r"haiku-4[.-]5|opus-4[.-][567]\b", 4096),
    (r"3([.-]5)?-haiku", 2048),
)
_OPENAI = re.compile(r"(?:^|[/.:])(?:(?:chat)?gpt-(\d+)(?:\.(\d+))?|o\d|codex)").search
_GEMINI = re.compile(r"gemini-(\d+(?:\.\d+)?)?").search

# What providers call the reason of a miss, in our words.
REASONS = {
    "model_changed": "model", "tools_changed": "tools", "system_changed": "system",
    "messages_changed": "messages", "input_changed": "messages", "context_compacted": "messages",
    "prompt_cache_key_changed": "settings", "text_format_changed": "settings",
    "reasoning_effort_changed": "settings", "verbosity_changed": "settings",
    "service_tier_changed": "settings",
}  # fmt: skip


class Cache(NamedTuple):
    """The defaults are for a provider of which we know only that it reports cached tokens."""

    order: tuple[str, ...] = ("tools", "system", "settings", "messages")
    settings: tuple[str, ...] = ("reasoning", "reasoning_effort", "chat_template_kwargs")
    minimum: int = 1024  # tokens
    lifetime: int | None = None  # seconds, from the start of the last call that used it
    is_explicit: bool = False  # it holds only what the request marks, and the usage says how much
    needs_marker: bool = False
    step: int = 1  # reads are rounded down to a multiple of this
    lag: int = 2048  # how far behind the prefix a healthy read may be
    omits_zero: bool = False


def cache_of(model: str, attributes: Object, settings: Object) -> Cache:
    model = model.lower()
    if "claude" in model or attributes.get("provider") == "anthropic":
        return _anthropic(model, attributes)
    if attributes.get("api") == "bedrock":
        return Cache(lifetime=5 * _MINUTE, is_explicit=True)
    if found := _OPENAI(model):
        return _openai((int(found[1] or 0), int(found[2] or 0)), settings)
    if found := _GEMINI(model):
        return _gemini(float(found[1] or "inf"), attributes, settings)
    return Cache()


def _anthropic(model: str, attributes: Object) -> Cache:
    written = as_object(as_object(attributes.get("usage")).get("cache_creation"))
    is_long = written.get("ephemeral_1h_input_tokens") and not written.get(
        "ephemeral_5m_input_tokens"
    )
    return _of_claude(model, bool(is_long))


@lru_cache(256)
def _of_claude(model: str, is_long: bool) -> Cache:
    return Cache(
        settings=(
            "speed", "tool_choice", "toolChoice", "thinking", "output_config", "output_format",
            "additionalModelRequestFields",
        ),
        minimum=next((n for names, n in _CLAUDE_MINIMUMS if re.search(names, model)), 1024),
        lifetime=_HOUR if is_long else 5 * _MINUTE,
        is_explicit=True,
        needs_marker=True,
    )  # fmt: skip


def _openai(version: tuple[int, int], settings: Object) -> Cache:
    options = as_object(settings.get("prompt_cache_options"))
    asked = as_text(options.get("ttl") or settings.get("prompt_cache_retention"))
    return Cache(
        order=("settings", "tools", "system", "messages"),
        settings=(
            "prompt_cache_key", "service_tier", "reasoning", "reasoning_effort", "verbosity",
            "text", "response_format", "parallel_tool_calls", "context_management",
        ),
        lifetime=_LIFETIMES.get(asked, (30 if version >= (5, 5) else 5) * _MINUTE),
        is_explicit=options.get("mode") == "explicit",
        step=1 if version >= (5, 6) else 128,
    )  # fmt: skip


def _gemini(version: float, attributes: Object, settings: Object) -> Cache:
    """Google names no order, and promises no lifetime. An hour is that of its explicit caches."""
    return Cache(
        order=("system", "tools", "settings", "messages"),
        settings=("cachedContent", "cached_content", "toolConfig", "tool_config"),
        minimum=2048 if version < 3 else 4096,
        lifetime=_HOUR,
        is_explicit=version < 2.5 or "cachedContent" in settings or "cached_content" in settings,
        lag=4096,
        omits_zero=attributes.get("api") == "gemini",
    )
