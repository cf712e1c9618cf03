"""The rates of a listed model for one call: by its date, its tier or speed, and its region.

Where it lacks the rate of a tier, genai-prices falls back to the standard one in silence. So the
rates are chosen here.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time
from functools import lru_cache
from itertools import takewhile
from math import inf
from typing import Any, NamedTuple

from msgspec import json

from agents_devtools_collector.base.hosts import host_of
from agents_devtools_protocol.providers.common import is_usual, tier
from agents_devtools_protocol.values import Object, as_object

_UNTIMED = date(2000, 1, 1)  # the day on which a file without times is laid out
_REGIONAL_URL = re.compile(
    r"//(mtls-)?[a-z]{2}(-[\w-]+)?\.(api\.(openai|x|fireworks)|openrouter)\.|//api\.\w+\.mistral\."
    r"|-aiplatform\.|\.rep\.googleapis\.|/locations/(?!global/)"
).search
_OF_A_GOVERNMENT = re.compile(r"us-gov|\.(us|cn|eu)$").search
_USUAL_AWS_REGION = re.compile(r"\.us-(east-[12]|west-2)\.").search
_CLAUDE_FROM_4_6 = r"claude-[a-z]+-(4-[6-9]|[5-9])"
# What a call in one region costs, as a multiple of the listed rate, by provider and model. For any
# other model it is not known. The sources are OpenAI's guide to data residency, the notes of
# genai-prices, and LiteLLM's price list.
_SURCHARGES = {
    "openai": {
        r"gpt-(5\.[4-9]|[6-9])": 1.1,
        r"gpt-(3|4|5($|-|\.[1-3]))|o\d|text-embedding": 1.0,
    },
    "anthropic": {_CLAUDE_FROM_4_6: 1.1},
    "google": {
        rf"{_CLAUDE_FROM_4_6}|claude-[a-z]+-4-5": 1.1,
        r"gemini-(3\.\d-flash(-lite)?|4-(?!live)\w+)$": 1.1,
        r"claude-|gemini-([12]\.|embedding)|(?!gemini)": 1.0,
    },
    "mistral": {"": 1.1},
}
_GEMINI_SURCHARGED_SINCE = date(2026, 7, 1)  # by Vertex AI's page of prices


class Listing(NamedTuple):
    provider: Any
    model: Any


class Terms(NamedTuple):
    """A tier or speed is None if it is the usual one, and ends in `?` if it was only asked for."""

    tier: str | None = None
    speed: str | None = None
    geo: str | None = None
    asked_for_speed: bool = False

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.tier, self.speed))))


class Rates(NamedTuple):
    prices: Any  # a `ModelPrice` of genai-prices
    provider: str | None = None
    factor: float = 1.0  # for tokens
    whole_up_to: float = inf  # for a longer prompt, these rates give only a lower bound


def terms_column(attributes: Object) -> str:
    """The column `terms` of `_native_spans`, for a call on the wire that is in no view."""
    given, usage = attributes.get, as_object(attributes.get("usage")).get
    tiers = [given("service_tier"), *map(usage, ("service_tier", "serviceTier", "trafficType"))]
    speeds = [given("speed"), usage("speed")]
    asked = [given("requested_service_tier")], [given("requested_speed")]
    return json.encode([tiers, speeds, *asked, [usage("inference_geo")]]).decode()


@lru_cache(maxsize=1_000)
def terms_of(stated: str | None) -> Terms:
    """Read the column `terms` of `_native_spans`."""
    if stated is None:
        return Terms()
    tiers, speeds, asked_tiers, asked_speeds, [geo] = json.decode(stated)
    return Terms(
        _granted(tiers, asked_tiers),
        _granted(speeds, asked_speeds),
        None if geo in ("", "global", "not_available") else geo,
        _unusual(asked_speeds) is not None,
    )


def _granted(stated: list[str | None], asked: list[str | None]) -> str | None:
    if any(one not in (None, "", "auto") for one in stated):
        return _unusual(stated)
    return (wanted := _unusual(asked)) and f"{wanted}?"


def _unusual(stated: Iterable[str | None]) -> str | None:
    names = map(tier, stated)
    return next((one for one in names if not is_usual(one) and one != "standard_only"), None)


def rates_of(listed: Listing, terms: Terms, url: str | None, when: datetime) -> Rates | None:
    """None if they are not known, and might be lower than the standard ones."""
    since, prices = _standard(listed.model, when)
    whole_up_to = inf
    if terms.names:
        standard = prices
        if (prices := _variant(listed, terms.names, standard, since, when)) is None:
            return None
        whole_up_to = min(starts_in(standard) - starts_in(prices), default=inf)
    if (factor := _surcharge(listed, terms.geo, url or "", when)) is None:
        return Rates(prices, listed.provider.id, 1.0, -inf)
    return Rates(prices, listed.provider.id, factor, whole_up_to)


def moments_for(listed: Listing, when: datetime) -> Iterator[datetime]:
    """When the call may have been made: if that is unknown, a moment for each of its prices."""
    yield when
    if when.date() == _UNTIMED and isinstance(listed.model.prices, list):
        day = _UNTIMED
        for one in listed.model.prices:
            day = getattr(one.constraint, "start_date", day)
            yield datetime.combine(day, getattr(one.constraint, "start_time", time()), UTC)


def starts_in(prices: Any) -> set[int]:
    """The sizes of prompt above which a rate changes."""
    return {one.start for rate in vars(prices).values() for one in getattr(rate, "tiers", ())}


def _standard(model: Any, when: datetime) -> tuple[date, Any]:
    """The prices of that moment, and since when they hold. Peak hours that are listed after a
    change of price begin with that change."""
    if not isinstance(model.prices, list):
        return date.min, model.prices
    first, *later = model.prices
    begun = [first, *takewhile(lambda one: _start(one) <= when.date(), later)]
    active = [one for one in begun if one is first or _is_active(one, when)]
    return _start(active[-1]), active[-1].prices


def _variant(listed: Listing, names: list[str], standard: Any, since: date, when: datetime) -> Any:
    """The prices of a tier, if they are listed whole, and are no older than the standard ones."""
    # A cloud that is given the maker's list has tiers of its own.
    if len(names) > 1 or not any(listed.model is one for one in listed.provider.models):
        return None
    wanted = [{key: names[0]} for key in ("service_tier", "speed", "processing")]
    variants = getattr(listed.model, "price_variants", None) or ()
    found = next((one for one in variants if one.when in wanted and _is_active(one, when)), None)
    if found is None or _start(found) < since:
        return None
    usual, own = (
        {name: rate for name, rate in vars(one).items() if rate is not None}
        for one in (standard, found.prices)
    )
    if any(name.endswith("_mtok") for name in usual.keys() - own.keys()):
        return None
    return type(standard)(**usual | own)


def _start(priced: Any) -> date:
    return getattr(priced.constraint, "start_date", date.min)


def _is_active(priced: Any, when: datetime) -> bool:
    return priced.constraint is None or bool(priced.constraint.active(when))


def _surcharge(listed: Listing, geo: str | None, url: str, when: datetime) -> float | None:
    """None if the region may cost more, by an amount that is not known."""
    provider, model, host = listed.provider.id, listed.model.id, host_of(url)
    if geo:
        if provider != "anthropic" or geo != "us":
            return None
    elif provider in ("aws", "azure"):
        if _OF_A_GOVERNMENT(host):
            return None
        # Bedrock's list has the rates of the United States, unless an entry names its scope.
        is_scoped = model.startswith(("global.", "regional.", "writer."))
        is_elsewhere = "bedrock" in host and not _USUAL_AWS_REGION(host)
        return None if is_elsewhere and not is_scoped else 1.0
    elif provider == "anthropic" or not _REGIONAL_URL(url):
        return 1.0
    if model.startswith("gemini") and when.date() < _GEMINI_SURCHARGED_SINCE:
        return 1.0
    factors = _SURCHARGES.get(provider, {})
    return next((one for pattern, one in factors.items() if re.match(pattern, model)), None)
