"""Give a cost to the spans that report tokens and no cost, offline."""

import threading
import time
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache, partial
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import duckdb
import msgspec

from agents_devtools_collector.analysis.billing import Bill, bill, find_listing
from agents_devtools_collector.analysis.rates import (
    Rates,
    Terms,
    moments_for,
    rates_of,
    starts_in,
    terms_column,
    terms_of,
)
from agents_devtools_collector.analysis.rows import Row
from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sql import catalog
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_object, known

_INPUT_RATES = ("input", "cache_read", "cache_write", "cache_write_1h")
_PLACE = "model, provider, billed_at, terms, price_slot"
_Rate = Annotated[float, msgspec.Meta(ge=0)]


class _Rates(msgspec.Struct, forbid_unknown_fields=True):
    """US dollars per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    cache_write_1h: _Rate | None = None


class Place(NamedTuple):
    """All that a call's rates depend on."""

    model: str
    provider: str | None
    billed_at: str | None
    terms: str | None
    slot: int  # the start of its half hour, in epoch seconds

    @classmethod
    def of(cls, call: Row) -> "Place | None":
        if call.model is None:
            return None
        return cls(call.model, call.provider, call.billed_at, call.terms, _slot(call.start / 1000))

    @property
    def when(self) -> datetime:
        return datetime.fromtimestamp(self.slot, UTC)

    @property
    def moments(self) -> list[datetime]:
        listed = find_listing(self.model, self.provider, self.billed_at)
        return list(moments_for(listed, self.when)) if listed else [self.when]


class Tariff(NamedTuple):
    """US dollars per million tokens."""

    input: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None


class Prices:
    def __init__(self, own: Path | None = None) -> None:
        """`own` is a JSON file of rates, which outrank the bundled ones. Its keys are models, or a
        model and a tier or speed, such as `gpt-5 priority`."""
        self._own: dict[str, _Rates] = {}
        self.is_preloaded = False
        self._recent_tiers = lru_cache(1_000)(self._tiers)
        self._recent_rates = lru_cache(1_000)(self._rates)
        if own:
            try:
                self._own = msgspec.json.decode(own.read_text("utf-8-sig"), type=dict[str, _Rates])
            except (OSError, UnicodeError, msgspec.DecodeError) as error:
                example = '{"my-model": {"input": 0.5, "output": 1.5}}'
                raise InputError(
                    f"Cannot use the prices in {own}: {error}. Write {example}."
                ) from None

    def preload(self) -> None:
        """Start the slow import of the price list, so that it overlaps DuckDB's work."""
        self.is_preloaded = True
        threading.Thread(target=find_listing, args=("", None, None), name="prices").start()

    def fill_in(self, cursor: duckdb.DuckDBPyConnection, table: str) -> None:
        """Price the rows that have a `price_slot`. Most need only their model's rates."""
        self._itemise(cursor, table)
        wanted = f"select distinct {_PLACE} from {table} where price_slot is not null"
        tariffs = [
            place._asdict() | {"tiers": self._tiers(place)}
            for place in map(Place._make, cursor.execute(wanted).fetchall())
        ]
        if tariffs:
            update = catalog.sql_file("price.sql").replace("$table", table)
            cursor.execute(update, [msgspec.json.encode(tariffs).decode()])

    def tariff(self, call: Row) -> Tariff:
        """The rates at which a call's input was billed."""
        if (place := Place.of(call)) is None:
            return Tariff()
        tier = self._tier(place, call.input_tokens or 0)
        return Tariff(**{name: tier.get(name) for name in _INPUT_RATES})

    def estimate(self, call: Row, sent: int, said: int) -> float | None:
        """The price of these tokens, with none of them cached."""
        tier = self._tier(place, sent) if (place := Place.of(call)) else {}
        if tier.get("input") is None or tier["output"] is None:
            return None
        return float(sent * tier["input"] + said * tier["output"]) / 1e6

    def bill(self, place: Place, tokens: list[int | None], attributes: Object) -> Bill:
        """If the call's date is unknown and matters, the lowest price is a lower bound."""
        terms = terms_of(place.terms)
        bills = {
            bill(partial(self._recent_rates, place, when), place.model, terms, tokens, attributes)
            for when in place.moments
        }
        if len(bills) == 1:
            return bills.pop()
        sums = [one.usd for one in bills if one.usd is not None]
        return Bill(min(sums) if len(sums) == len(bills) else None, False)

    def of_reply(self, span: Object) -> Object:
        """The `costUsd` of a call that is in no view. `span` is what the translator says of it."""
        if "costUsd" in span or not (span.get("model") and "inputTokens" in span):
            return {}
        given = as_object(span.get("attributes"))
        terms, slot = terms_column(given), _slot(time.time())
        place = Place(span["model"], given.get("provider"), given.get("url"), terms, slot)
        tokens = [span.get(f"{one}Tokens") for one in ("input", "output", "cached")]
        found = self.bill(place, [*tokens, given.get("cache_write_tokens")], given)
        return known({"costUsd": found.usd if found.is_whole else None})

    def _itemise(self, cursor: duckdb.DuckDBPyConnection, table: str) -> None:
        wanted = (
            f"select first_seq, is_itemised, attributes, {_PLACE}, input_tokens, output_tokens, "
            f"cached_tokens, cache_write_tokens from {table} where price_slot is not null "
            "and (is_itemised or (kind = 'llm' and not is_timed(started_at)))"
        )
        bills = []
        for seq, is_itemised, given, *row in cursor.execute(wanted).fetchall():
            place = Place(*row[:5])
            if is_itemised or len(place.moments) > 1:
                found = self.bill(place, row[5:], as_object(decode_json(given or "{}")))
                bills.append({"seq": seq} | found._asdict())
        if bills:
            update = catalog.sql_file("price_itemised.sql").replace("$table", table)
            cursor.execute(update, [msgspec.json.encode(bills).decode()])

    def _rates(self, place: Place, when: datetime, model: str, terms: Terms) -> Rates | None:
        if own := self._own.get(" ".join([model, *terms.names])):
            from genai_prices.types import ModelPrice

            given = known(msgspec.structs.asdict(own)).items()
            return Rates(ModelPrice(**{f"{name}_mtok": Decimal(str(n)) for name, n in given}))
        listed = find_listing(model, place.provider, place.billed_at)
        return listed and rates_of(listed, terms, place.billed_at, when)

    def _tier(self, place: Place, prompt: int) -> Object:
        below = (one for one in reversed(self._recent_tiers(place)) if one["start"] < prompt)
        return next(below, {})

    def _tiers(self, place: Place) -> list[Object]:
        """The rates for prompts of more than `start` tokens, from the lowest start up."""
        if (found := self._rates(place, place.when, place.model, terms_of(place.terms))) is None:
            return []
        prices, limit = found.prices, found.whole_up_to
        rates = {name: getattr(prices, f"{name}_mtok", None) for name in _Rates.__struct_fields__}
        fee = float(prices.requests_kcount or 0) / 1000
        return [
            {name: _rate_above(rate, start, found.factor) for name, rate in rates.items()}
            | {"per_request": fee, "start": start, "is_whole": start < limit}
            for start in sorted({-1, *starts_in(prices), *[limit] * isfinite(limit)})
        ]


def _slot(seconds: float) -> int:
    return int(seconds // 1_800 * 1_800)


def _rate_above(rate: Any, start: float, factor: float) -> float | None:
    if hasattr(rate, "tiers"):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= start)][-1]
    return None if rate is None else float(rate) * factor
