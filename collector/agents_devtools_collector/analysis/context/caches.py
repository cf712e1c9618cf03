"""How each provider's prompt cache works, and how much input its models take."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from agents_devtools_protocol.values import Object, as_object, as_text

_MINUTE, _HOUR = 60, 3600
_LIFETIMES = {"5m": 5 * _MINUTE, "30m": 30 * _MINUTE, "1h": _HOUR, "12h": 12 * _HOUR,
              "24h": 24 * _HOUR, "in_memory": 5 * _MINUTE, "in-memory": 5 * _MINUTE}  # fmt: skip
_OPENAI = re.compile(r"(?:^|[/.:])(?:(?:chat)?gpt-(\d+)(?:\.(\d+))?|o\d|codex)").search
_GEMINI = re.compile(r"gemini-(\d+(?:\.\d+)?)?").search

_ANTHROPIC = "platform.claude.com/docs/en/build-with-claude/prompt-caching"
_ANTHROPIC_WINDOWS = "platform.claude.com/docs/en/build-with-claude/context-windows"
_OPENAI_GUIDE = "developers.openai.com/api/docs/guides/prompt-caching"
_OPENAI_SDK = "openai 3.76, the docstrings of prompt_cache_retention and max_tokens"
_AZURE = "learn.microsoft.com/azure/foundry/openai/how-to/prompt-caching"
_GEMINI_GUIDE = "ai.google.dev/gemini-api/docs/caching"
_BEDROCK = "docs.aws.amazon.com/bedrock/latest/userguide/prompt-caching.html"
_LITELLM = "litellm 1.115, model_prices_and_context_window.json"
_GPT_FROM_5_6 = r"gpt-(5\.([6-9]|\d\d)|[6-9])"

Fact = Literal["minimum", "lifetime", "lookback", "input limit", "reserves output"]

# A fact, the pattern of "provider/model" that it holds for, its value and its source. The first
# row that matches counts.
FACTS: tuple[tuple[Fact, str, int, str], ...] = (
    # The shortest prefix that is cached, in tokens.
    ("minimum", r"(opus|fable|mythos)-[5-9]|(sonnet|haiku)-(5[.-][5-9]\b|[6-9])", 512, _LITELLM),
    ("minimum", r"haiku-4[.-]5|opus-4[.-][56]\b", 4096, _LITELLM),
    ("minimum", r"opus-4[.-]7\b|mythos-preview|3([.-]5)?-haiku|haiku-3", 2048, _ANTHROPIC),
    ("minimum", r"gemini-[12]\b", 2048, _LITELLM),
    ("minimum", r"gemini-", 4096, _LITELLM),
    ("minimum", r"claude", 1024, _ANTHROPIC),
    ("minimum", r"", 1024, _OPENAI_GUIDE),
    # How long a prefix is kept, in seconds, where neither the request nor the reply says.
    ("lifetime", r"claude|^anthropic/", 5 * _MINUTE, _ANTHROPIC),
    ("lifetime", _GPT_FROM_5_6, 30 * _MINUTE, _OPENAI_GUIDE),
    ("lifetime", r"gpt-5\.5", 24 * _HOUR, _OPENAI_SDK),
    ("lifetime", r"^azure.*gpt-", 5 * _MINUTE, _AZURE),
    # Only a reply could show that an account has zero data retention, and so five minutes.
    ("lifetime", r"gpt-(5|4\.1)(?![.\d]*-(mini|nano))", 24 * _HOUR, _OPENAI_GUIDE),
    ("lifetime", r"gpt-|[/.:](o\d|codex)", 5 * _MINUTE, _OPENAI_GUIDE),
    ("lifetime", r"gemini-", _HOUR, _GEMINI_GUIDE),  # that of explicit caches; none is promised
    ("lifetime", r"^aws/", 5 * _MINUTE, _BEDROCK),
    # How many blocks a marker searches for an earlier entry, counting its own.
    ("lookback", r"claude", 20, _ANTHROPIC),
    # The most input, in tokens, where the window sets room aside for the output.
    ("input limit", r"^azure.*gpt-5\.\d-chat", 111_616, _LITELLM),
    ("input limit", r"gpt-5[.\d]*-chat", 128_000, _LITELLM),
    ("input limit", r"gpt-5(\.[1-3]|\.4-(mini|nano))?(?![.\d])", 272_000, _LITELLM),
    ("input limit", r"gpt-[5-9]", 922_000, _LITELLM),
    ("input limit", r"moonshotai\.kimi-k3|amazon\.ergo", 868_928, _LITELLM),
    # Whether a request is refused if its input and its `max_tokens` together exceed the window.
    ("reserves output", r"claude-(\w+-4([.-]1)?(?![.-]\d\b)|3)", True, _ANTHROPIC_WINDOWS),
    ("reserves output", r"claude", False, _ANTHROPIC_WINDOWS),
    ("reserves output", r"gpt-[34]", True, _OPENAI_SDK),
)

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
    minimum: int = 0  # tokens
    lifetime: int | None = None  # seconds, from the start of the last call that used it
    is_explicit: bool = False  # it holds only what the request marks, and the usage says how much
    needs_marker: bool = False
    step: int = 1  # reads are rounded down to a multiple of this
    lag: int = 2048  # how far behind the prefix a healthy read may be
    omits_zero: bool = False
    lookback: int | None = None  # blocks
    joins_tool_blocks: bool = False  # adjacent tool calls count as one block, and so do results


@lru_cache(1024)
def fact(name: Fact, provider: str | None, model: str | None) -> int | None:
    named = f"{provider or ''}/{model or ''}".lower()
    return next((row[2] for row in FACTS if row[0] == name and re.search(row[1], named)), None)


def input_limit(window: int, provider: str | None, model: str, settings: Object) -> int:
    """The most input that a request with these settings may have."""
    if (limit := fact("input limit", provider, model)) and limit < window:
        return limit
    asked = settings.get("max_tokens") or settings.get("max_completion_tokens")
    asked = asked or as_object(settings.get("inferenceConfig")).get("maxTokens")
    if type(asked) is int and 0 < asked < window and fact("reserves output", provider, model):
        return window - asked
    return window


def cache_of(model: str, attributes: Object, settings: Object) -> Cache:
    model, provider = model.lower(), as_text(attributes.get("provider"))
    if "claude" in model or provider == "anthropic":
        cache = _anthropic(attributes)._replace(lookback=fact("lookback", provider, model))
    elif attributes.get("api") == "bedrock":
        cache = Cache(is_explicit=True)
    elif found := _OPENAI(model):
        cache = _openai((int(found[1] or 0), int(found[2] or 0)), attributes, settings)
    elif found := _GEMINI(model):
        cache = _gemini(float(found[1] or "inf"), attributes, settings)
    else:
        return Cache(minimum=fact("minimum", provider, model) or 0)
    return cache._replace(
        minimum=fact("minimum", provider, model) or 0,
        lifetime=cache.lifetime or fact("lifetime", provider, model),
    )


def _anthropic(attributes: Object) -> Cache:
    written = as_object(as_object(attributes.get("usage")).get("cache_creation"))
    is_long = written.get("ephemeral_1h_input_tokens") and not written.get(
        "ephemeral_5m_input_tokens"
    )
    return Cache(
        settings=(
            "speed", "tool_choice", "toolChoice", "thinking", "output_config", "output_format",
            "additionalModelRequestFields",
        ),
        lifetime=_HOUR if is_long else None,
        is_explicit=True,
        needs_marker=True,
        joins_tool_blocks=attributes.get("provider") == "anthropic",  # said only of its own API
    )  # fmt: skip


def _openai(version: tuple[int, int], attributes: Object, settings: Object) -> Cache:
    """The `ttl` counts before the retention, since a prefix may be dropped once it has passed."""
    options = as_object(settings.get("prompt_cache_options"))
    ttl = attributes.get("cache_ttl") or options.get("ttl")
    retention = attributes.get("cache_retention") or settings.get("prompt_cache_retention")
    return Cache(
        order=("settings", "tools", "system", "messages"),
        settings=(
            "prompt_cache_key", "service_tier", "reasoning", "reasoning_effort", "verbosity",
            "text", "response_format", "parallel_tool_calls", "context_management",
        ),
        lifetime=_LIFETIMES.get(as_text(ttl or retention)),
        is_explicit=options.get("mode") == "explicit",
        step=1 if version >= (5, 6) else 128,
    )  # fmt: skip


def _gemini(version: float, attributes: Object, settings: Object) -> Cache:
    """Google does not document the order of a prompt's parts, so this one is assumed."""
    return Cache(
        order=("system", "tools", "settings", "messages"),
        settings=("cachedContent", "cached_content", "toolConfig", "tool_config"),
        is_explicit=version < 2.5 or "cachedContent" in settings or "cached_content" in settings,
        lag=4096,
        omits_zero=attributes.get("api") in ("gemini", "interactions"),
    )
