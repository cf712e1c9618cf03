"""Give a cost to the spans that report tokens and no cost, offline."""

import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import duckdb
import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sql import catalog

_Rate = Annotated[float, msgspec.Meta(ge=0)]


class _Rates(msgspec.Struct, forbid_unknown_fields=True):
    """US dollars per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None


class Prices:
    def __init__(self, own: Path | None = None) -> None:
        """`own` is a JSON file of rates by model, which outrank the bundled ones."""
        self._own: dict[str, _Rates] = {}
        self.is_preloaded = False
        self._models: dict[tuple[str, str | None], Any] = {}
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
        threading.Thread(target=_find_model, args=("", None), name="prices").start()

    def fill_in(self, cursor: duckdb.DuckDBPyConnection, table: str) -> None:
        """Price the rows that have a `price_slot`."""
        wanted = f"select distinct model, provider, price_slot from {table} "
        wanted += "where price_slot is not null"
        tariffs = [
            {
                "model": model,
                "provider": provider,
                "slot": slot,
                "tiers": self._tiers(model, provider, slot),
            }
            for model, provider, slot in cursor.execute(wanted).fetchall()
        ]
        if tariffs:
            update = catalog.sql_file("price.sql").replace("$table", table)
            cursor.execute(update, [msgspec.json.encode(tariffs).decode()])

    def _tiers(self, model: str, provider: str | None, slot: int) -> list[dict[str, float | None]]:
        """The rates for prompts of more than `start` tokens, from the lowest start up."""
        if own := self._own.get(model):
            return [msgspec.structs.asdict(own) | {"start": -1}]
        if (model, provider) not in self._models:
            self._models[model, provider] = _find_model(model, provider)
        if (found := self._models[model, provider]) is None:
            return []
        price = found.get_prices(datetime.fromtimestamp(slot, UTC))
        rates = {name: getattr(price, f"{name}_mtok") for name in _Rates.__struct_fields__}
        rates["per_request"] = price.requests_kcount and price.requests_kcount / 1000
        starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
        return [
            {name: _rate_above(rate, start) for name, rate in rates.items()} | {"start": start}
            for start in (-1, *sorted(starts))
        ]


def _find_model(model: str, provider: str | None) -> Any:
    from genai_prices import Usage, calc_price  # slow to import

    # OpenAI's client names itself as the provider of whatever compatible server it calls.
    for provider_id in (provider, None) if provider else (None,):
        try:
            return calc_price(Usage(input_tokens=1), model, provider_id=provider_id).model
        except (LookupError, ValueError):
            continue
    return None


def _rate_above(rate: Any, start: int) -> float | None:
    if hasattr(rate, "tiers"):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= start)][-1]
    return None if rate is None else float(rate)
