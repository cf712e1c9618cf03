"""Price a model call with genai-prices: find the price list that applies, and bill its usage."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from agents_devtools_collector.analysis.rates import Listing, Rates, Terms
from agents_devtools_collector.base.hosts import host_of
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text
from agents_devtools_protocol.wire.hosts import HOSTS, is_open_model, is_this_machine, provider_at

_LOCAL = (
    "local", "ollama", "vllm", "lmstudio", "lm_studio", "llama_cpp", "llamacpp", "hosted_vllm",
)  # fmt: skip
_ALIASES = {"gcp": "google", "az": "azure", "x_ai": "x-ai", "bedrock": "aws"}
_BASIC = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
# Maps each of our API formats to the provider and flavour that genai-prices reads its usage with.
_READERS = {
    "chat": ("openai", "chat"),
    "responses": ("openai", "responses"),
    "anthropic": ("anthropic", "default"),
    "gemini": ("google", "default"),
    "interactions": ("google", "default"),  # its usage is stored in the form of Gemini's
    "bedrock": ("aws", "default"),
}
# Figures that only say how another, which has a rate, is made up.
_PART_OF_ANOTHER = (".ttl_30m_tokens", ".thinking_tokens")
# Whether Anthropic bills a refusal that comes before any output, by its category. The source is
# its page "Refusals and fallback pricing".
_IS_REFUSAL_BILLED = {
    "bio": True, "frontier_llm": True, "reasoning_extraction": True,
    "cyber": False, "cryptanalysis": False, "general_harms": False, "": False,
}  # fmt: skip
# These units need their own rate. Without one, genai-prices would bill them too low, or not at all.
_NEED_A_RATE = {
    "cache_write_1h_tokens": "cache_write_1h_mtok",
    "output_audio_tokens": "output_audio_mtok",
    "output_image_tokens": "output_image_mtok",
    "output_video_tokens": "output_video_mtok",
    "web_searches": "web_searches_kcount",
    "storage_searches": "storage_searches_kcount",
    "code_executions": "code_executions_kcount",
}


class Bill(NamedTuple):
    usd: float | None
    is_whole: bool  # if false, `usd` is a lower bound


class _Step(NamedTuple):
    """One prompt to one model."""

    model: str
    terms: Terms
    counts: Object
    is_certain: bool = True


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
    if not host or is_here:
        ways.append({})
    elif owner := provider_at(host) or ("azure" if host.endswith(".azure-api.net") else None):
        ways = [{"provider_id": owner}, {"provider_api_url": url}]
    else:
        # On a host that we do not know, these names tell only whose API or cloud it is.
        is_vague = name in ("openai", "anthropic", "google", "aws", "azure")
        ways = [{"provider_api_url": url}, *(() if is_vague else ways)]
    for way in ways:
        for known_as in dict.fromkeys([model, model.rpartition("/")[2]]):
            try:
                found = calc_price(Usage(input_tokens=1), known_as, **way)
            except (LookupError, ValueError):
                continue
            if _is_meant(found.provider.id, way, host):
                return Listing(found.provider, found.model)
    return None


def _is_meant(found: str, way: Object, host: str) -> bool:
    """genai-prices matches loosely. It has the last word only on providers that we do not list."""
    if "provider_api_url" in way:
        return found not in HOSTS
    return provider_at(host) in (None, found)


def bill(
    rates_for: Callable[[str, Terms], Rates | None],
    model: str,
    terms: Terms,
    tokens: list[int | None],
    attributes: Object,
) -> Bill:
    """`tokens` holds the input, output, cache-read and cache-write counts, in that order."""
    try:
        steps, is_whole = _steps(model, terms, dict(zip(_BASIC, tokens, strict=True)), attributes)
        usd = 0.0
        for step in steps:
            if (rates := rates_for(step.model, step.terms)) is None:
                return Bill(None, False)
            part, is_priced = _price(rates, step.counts)
            usd += part
            is_whole &= is_priced and step.is_certain
    except (ValueError, TypeError, LookupError):  # for example, the counts contradict each other
        return Bill(None, False)
    return Bill(usd, is_whole)


def _steps(model: str, terms: Terms, basic: Object, attributes: Object) -> tuple[list[_Step], bool]:
    """What was billed, and whether that is known to be all."""
    usage, api = as_object(attributes.get("usage")), as_text(attributes.get("api"))
    other = set(map(as_text, attributes.get("other_usage") or ()))
    reader = _reader(api)
    units = _units(reader, usage) | as_object(attributes.get("billed_tools"))
    # Each iteration is its own prompt, maybe to another model. Only the total counts searches.
    iterations = as_objects(usage.get("iterations"))
    steps = []
    for one, is_billed, is_last_model in _judged(iterations or [basic], attributes):
        counts = _units(reader, one) if iterations else units | basic
        # On Bedrock, the call's own name for its model begins with the region.
        named = model.partition("claude")[0] * ("claude" in model) + as_text(one.get("model"))
        # The usage gives the speed of only the model that answered.
        is_certain = is_last_model or not (terms.speed or terms.asked_for_speed)
        its_terms = terms if is_last_model else terms._replace(speed=None)
        if is_billed is not False:
            its_model = named if one.get("model") else model
            steps.append(_Step(its_model, its_terms, counts if is_billed else {}, is_certain))
            other |= set() if is_billed else {"a refusal that may have been billed"}
    if iterations and steps:
        steps[-1].counts.update({name: n for name, n in units.items() if "token" not in name})
    other = {path.split(".", 2)[-1] if path.startswith("iterations.") else path for path in other}
    other = {path for path in other if not path.endswith(_PART_OF_ANOTHER)}
    other -= {"inference_geo"} if terms.geo else set()
    other -= {_path(one) for one in getattr(reader, "mappings", ())}
    return steps, not other and not _hides_a_long_write(usage, basic, attributes)


def _judged(
    iterations: list[Object], attributes: Object
) -> Iterator[tuple[Object, bool | None, bool]]:
    """Each iteration, whether it is billed (None if that is unknown), and whether it is the work
    of the last model that was asked. Every model before that one refused."""
    messages = []
    for one in iterations:
        if one.get("type") in ("compaction", "advisor_message"):
            yield one, True, one["type"] == "compaction"
        else:
            messages.append(one)
    has_fallback = any(one.get("type") == "fallback_message" for one in messages)
    attempts = [
        list(its) for _, its in groupby(messages, lambda m: has_fallback and m.get("model"))
    ]
    given = attributes.get("refusals")
    categories: list[Any] = given if isinstance(given, list) else []
    refused = len(attempts) - 1
    if attributes.get("finish_reason") == "refusal" or len(categories) == len(attempts):
        refused += 1
    for place, attempt in enumerate(attempts):
        is_billed: bool | None = True
        if place < refused and all(one.get("output_tokens") == 0 for one in attempt):
            is_named = len(categories) == refused
            is_billed = _IS_REFUSAL_BILLED.get(as_text(categories[place])) if is_named else None
        yield from ((one, is_billed, place == len(attempts) - 1) for one in attempt)


def _hides_a_long_write(usage: Object, basic: Object, attributes: Object) -> bool:
    """Whether OpenAI's cache was to be kept for longer than usual, and the usage has no split."""
    ttl = attributes.get("cache_ttl") or attributes.get("requested_cache_ttl")
    is_split = any(as_object(one).get("cache_write_tokens_details") for one in usage.values())
    return bool(basic["cache_write_tokens"]) and ttl not in (None, "30m") and not is_split


def _price(rates: Rates, counts: Object) -> tuple[float, bool]:
    """The price of the units that have a rate, and whether that is the whole price."""
    from genai_prices import Usage

    rated = {name: n for name, n in counts.items() if not n or _has_rate(rates, name)}
    price = rates.prices.calc_price(Usage(**rated))
    tokens = float(price["input_price"] + price["output_price"])
    fees = float(price["total_price"] - price["input_price"] - price["output_price"])
    is_whole = rated == counts and (counts.get("input_tokens") or 0) <= rates.whole_up_to
    # It is not documented whether a region's surcharge is also put on tools.
    return tokens * rates.factor + fees, is_whole and not (fees and rates.factor != 1)


def _has_rate(rates: Rates, unit: str) -> bool:
    if unit == "input_audio_tokens":  # Google lists an audio rate only if it differs from text
        return rates.provider == "google" or rates.prices.input_audio_mtok is not None
    if unit in _NEED_A_RATE:
        return getattr(rates.prices, _NEED_A_RATE[unit], None) is not None
    return unit.endswith("_tokens")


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
