"""Format numbers for people. An unknown value is a dash, never zero."""

import math
from collections.abc import Iterable
from typing import Any

Row = dict[str, Any]

UNKNOWN = "–"


def count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(ms: float | None) -> str:
    """Format a duration as the page and the SQL macro `format_duration` do."""
    if ms is None:
        return UNKNOWN
    if ms < 999.5:
        return f"{_rounded(ms, (ms < 1) + (ms < 10)):g} ms"
    if ms < 59_950:
        return f"{_rounded(ms / 1000, 1 + (ms < 10_000)):g} s"
    if ms < 3_599_500:
        return _two_units(_rounded(ms / 1000, 0), 60, "min", "s")
    if ms < 172_800_000:
        return _two_units((ms + 500) // 60_000, 60, "h", "min")
    return _two_units(ms // 3_600_000, 24, "d", "h")


def _rounded(number: float, digits: int) -> float:
    return math.floor(number * 10.0**digits + 0.5) / 10.0**digits


def _two_units(amount: float, per: int, large: str, small: str) -> str:
    whole, rest = divmod(int(amount), per)
    return f"{whole} {large}" + f" {rest} {small}" * bool(rest)


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    digits = 2 if usd == 0 or usd >= 1 else min(2 - math.floor(math.log10(usd)), 9)
    return f"${usd:.{digits}f}"


def known_sum(values: Iterable[Any]) -> Any:
    """Sum the known values, or return None if none is known."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def tokens_of(row: Row) -> int | None:
    tokens: int | None = known_sum((row["input_tokens"], row["output_tokens"]))
    return tokens


def spent(ms: float | None, tokens: int | None, usd: float | None, of: Row | None = None) -> str:
    """List the known ones of time, tokens and cost. The row `of` marks the lower bounds."""
    row = of or {}
    parts = (
        ms is not None and duration(ms),
        tokens is not None
        and "at least " * row.get("are_tokens_partial", 0) + counted(tokens, "token"),
        usd is not None and "at least " * row.get("is_cost_partial", 0) + dollars(usd),
    )
    return ", ".join(part for part in parts if part)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def listed(items: list[str], most: int) -> str:
    more = len(items) - most
    return ", ".join(items[:most]) + f" and {more:,} more" * (more > 0)
