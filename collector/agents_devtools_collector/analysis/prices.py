"""Give a cost to the spans that report tokens and no cost, offline."""

import threading
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import duckdb
import msgspec

from agents_devtools_collector.analysis.billing import bill, find_listing
from agents_devtools_collector.analysis.rows import Row
from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sql import catalog
from agents_devtools_protocol.lenient_json import decode_json

_INPUT_RATES = ("input", "cache_read", "cache_write", "cache_write_1h")
_Rate = Annotated[float, msgspec.Meta(ge=0)]


class _Rates(msgspec.Struct, forbid_unknown_fields=True):
    """US dollars per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None


class Tariff(NamedTuple):
    """US dollars per million tokens, and the model's context window."""

    input: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    window: int | None = None


class Prices:
    def __init__(self, own: Path | None = None) -> None:
        """`own` is a JSON file of rates by model, which outrank the bundled ones."""
        self._own: dict[str, _Rates] = {}
        self.is_preloaded = False
        self._recent_tiers = lru_cache(1_000)(self._tiers)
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
        wanted = f"select distinct model, provider, billed_at, price_slot from {table} "
        wanted += "where price_slot is not null"
        tariffs = [
            {"model": model, "provider": provider, "billed_at": url, "slot": slot}
            | {"tiers": self._tiers(model, provider, url, slot)}
            for model, provider, url, slot in cursor.execute(wanted).fetchall()
        ]
        if tariffs:
            update = catalog.sql_file("price.sql").replace("$table", table)
            cursor.execute(update, [msgspec.json.encode(tariffs).decode()])

    def tariff(self, call: Row) -> Tariff:
        """The rates at which a call's input was billed."""
        if call.model is None:
            return Tariff()
        place = call.model, call.provider, call.billed_at
        tiers = self._recent_tiers(*place, int(call.start // 1_800_000 * 1_800))
        below = [one for one in tiers if (one["start"] or 0) < (call.input_tokens or 0)]
        rates: dict[str, Any] = {name: below[-1].get(name) for name in _INPUT_RATES if below}
        listed = find_listing(*place)
        return Tariff(**rates, window=listed.model.context_window if listed else None)

    def _itemise(self, cursor: duckdb.DuckDBPyConnection, table: str) -> None:
        wanted = (
            "select first_seq, model, provider, billed_at, price_slot, attributes, input_tokens, "
            f"output_tokens, cached_tokens, cache_write_tokens from {table} "
            "where is_itemised and price_slot is not null"
        )
        bills = []
        for seq, model, provider, url, slot, attributes, *tokens in cursor.execute(
            wanted
        ).fetchall():
            if model not in self._own and (listed := find_listing(model, provider, url)):
                when = datetime.fromtimestamp(slot, UTC)
                bills.append(
                    {"seq": seq} | bill(listed, when, tokens, decode_json(attributes))._asdict()
                )
        if bills:
            update = catalog.sql_file("price_itemised.sql").replace("$table", table)
            cursor.execute(update, [msgspec.json.encode(bills).decode()])

    def _tiers(
        self, model: str, provider: str | None, url: str | None, slot: int
    ) -> list[dict[str, float | None]]:
        """The rates for prompts of more than `start` tokens, from the lowest start up."""
        if own := self._own.get(model):
            return [msgspec.structs.asdict(own) | {"start": -1}]
        if (listed := find_listing(model, provider, url)) is None:
            return []
        price = listed.model.get_prices(datetime.fromtimestamp(slot, UTC))
        rates = {name: getattr(price, f"{name}_mtok") for name in _Rates.__struct_fields__}
        rates["cache_write_1h"] = getattr(price, "cache_write_1h_mtok", None)
        rates["per_request"] = price.requests_kcount and price.requests_kcount / 1000
        starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
        return [
            {name: _rate_above(rate, start) for name, rate in rates.items()} | {"start": start}
            for start in (-1, *sorted(starts))
        ]


def _rate_above(rate: Any, start: int) -> float | None:
    if hasattr(rate, "tiers"):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= start)][-1]
    return None if rate is None else float(rate)
