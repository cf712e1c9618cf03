"""Price a model call with genai-prices: find the price list that applies, and bill its usage."""

from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from agents_devtools_collector.base.hosts import host_of
from agents_devtools_protocol.providers.common import is_usual
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text
from agents_devtools_protocol.wire.hosts import is_open_model, is_this_machine

_LOCAL = (
    "local",
    "ollama",
    "vllm",
    "lmstudio",
    "lm_studio",
    "llama_cpp",
    "llamacpp",
    "hosted_vllm",
)
_ALIASES = {"gcp": "google", "az": "azure", "x_ai": "x-ai", "bedrock": "aws"}
_BASIC = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
# Maps each of our API formats to the provider and flavour that genai-prices reads its usage with.
_READERS = {
    "chat": ("openai", "chat"),
    "responses": ("openai", "responses"),
    "anthropic": ("anthropic", "default"),
    "gemini": ("google", "default"),
    "bedrock": ("aws", "default"),
}
# These units need their own rate. Without one, genai-prices would bill them too low, or not at all.
_NEED_A_RATE = {
    "cache_write_1h_tokens": "cache_write_1h_mtok",
    "output_audio_tokens": "output_audio_mtok",
    "output_image_tokens": "output_image_mtok",
    "web_searches": "web_searches_kcount",
    "storage_searches": "storage_searches_kcount",
    "code_executions": "code_executions_kcount",
}


class Listing(NamedTuple):
    provider: Any
    model: Any


class Bill(NamedTuple):
    usd: float | None
    is_whole: bool  # if false, `usd` is a lower bound


@lru_cache(maxsize=10_000)
def find_listing(model: str, provider: str | None, url: str | None) -> Listing | None:
    """Find a model's prices. The URL wins over `provider`, which often names only the SDK."""
    from genai_prices import Usage, calc_price  # slow to import

    name = (provider or "").lower().partition(".")[0]
    name, host = _ALIASES.get(name, name), host_of(url or "")
    is_here = is_this_machine(host)
    if name.partition("_chat")[0] in _LOCAL or (is_here and is_open_model(model) and name != "aws"):
        return None
    ways: list[Object] = [{"provider_id": name}] if name else []
    if host and not is_here:
        ways = [{"provider_api_url": url}, *(ways if name not in ("openai", "anthropic") else ())]
    else:
        ways.append({})
    for way in ways:
        for known_as in dict.fromkeys([model, model.rpartition("/")[2]]):
            try:
                found = calc_price(Usage(input_tokens=1), known_as, **way)
            except (LookupError, ValueError):
                continue
            return Listing(found.provider, found.model)
    return None


def bill(listed: Listing, when: datetime, tokens: list[int | None], attributes: Object) -> Bill:
    """`tokens` holds the input, output, cache-read and cache-write counts, in that order."""
    context = {
        name: value
        for name in ("service_tier", "speed")
        if not is_usual(value := as_text(attributes.get(name)))
    }
    variants = [one.when for one in getattr(listed.model, "price_variants", None) or ()]
    if any({name: value} not in variants for name, value in context.items()):
        return Bill(None, False)  # the tier or speed is unlisted, and may cost more or less
    try:
        return _bill(listed, when, tokens, attributes, context)
    except (ValueError, TypeError, LookupError):  # for example, the counts contradict each other
        return Bill(None, False)


def _bill(
    listed: Listing, when: datetime, tokens: list[int | None], attributes: Object, context: Object
) -> Bill:
    from genai_prices import Usage

    usage = as_object(attributes.get("usage"))
    reader = _reader(as_text(attributes.get("api")))
    other = set(map(as_text, attributes.get("other_usage") or ()))
    units = _units(reader, usage) | as_object(attributes.get("billed_tools"))
    steps = [(listed, units | dict(zip(_BASIC, tokens, strict=True)))]
    if iterations := as_objects(usage.get("iterations")):
        # Each iteration is its own prompt, maybe to another model. Only the total counts searches.
        other = {
            path.split(".", 2)[-1] if path.startswith("iterations.") else path for path in other
        }
        other.discard("output_tokens_details.thinking_tokens")
        steps = [(_listing_of(one, listed), _units(reader, one)) for one in iterations]
        steps[-1][1].update({name: n for name, n in units.items() if "token" not in name})
    is_whole = other <= {_path(one) for one in getattr(reader, "mappings", ())}
    usd = 0.0
    for listing, counts in steps:
        prices = listing.model.get_prices(when, *[context] * bool(context))
        for name, number in list(counts.items()):
            if number and not _has_rate(listing, prices, name):
                is_whole = False
                del counts[name]
        usd += float(prices.calc_price(Usage(**counts))["total_price"])
    return Bill(usd, is_whole)


def _has_rate(listing: Listing, prices: Any, unit: str) -> bool:
    if unit == "input_audio_tokens":  # Google lists an audio rate only if it differs from text
        return listing.provider.id == "google" or prices.input_audio_mtok is not None
    if unit in _NEED_A_RATE:
        return getattr(prices, _NEED_A_RATE[unit], None) is not None
    return unit.endswith("_tokens")


def _listing_of(iteration: Object, listed: Listing) -> Listing:
    if not (model := as_text(iteration.get("model"))):
        return listed
    if (found := find_listing(model, listed.provider.id, None)) is None:
        raise LookupError(model)
    return found


@lru_cache(maxsize=16)
def _reader(api: str) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    provider, flavour = _READERS.get(api, ("", ""))
    readers = (one.extractors or () for one in get_snapshot().providers if one.id == provider)
    return next((one for one in next(readers, ()) if one.api_flavor == flavour), None)


def _units(reader: Any, usage: Object) -> Object:
    if reader is None or not usage:
        return {}
    found = reader.extract({reader.root: usage, reader.model_path: ""})[1]
    return {name: number for name, number in vars(found).items() if number}


def _path(mapping: Any) -> str:
    """Spell the mapping's path as the attribute `other_usage` does."""
    steps = [mapping.path] if isinstance(mapping.path, str) else mapping.path
    return ".".join(step if isinstance(step, str) else step.match.equals for step in steps)
