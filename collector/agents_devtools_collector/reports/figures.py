"""Figures as people read them. What is unknown is a dash, never zero."""

import math
from typing import Any

Row = dict[str, Any]

UNKNOWN = "–"


def count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 999.5:
        return f"{ms:.0f} ms" if ms >= 9.95 else f"{round(ms, 1):g} ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f} s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    digits = 2 if usd == 0 or usd >= 1 else min(2 - math.floor(math.log10(usd)), 9)
    return f"${usd:.{digits}f}"


def tokens_of(row: Row) -> int | None:
    known = [row[side] for side in ("input_tokens", "output_tokens") if row[side] is not None]
    return sum(known) if known else None


def spent(ms: float | None, tokens: int | None, usd: float | None, is_partial: bool = False) -> str:
    """Those of the three that are known. `is_partial` says that some calls have no known cost."""
    parts = (
        ms is not None and duration(ms),
        tokens is not None and counted(tokens, "token"),
        usd is not None and "at least " * is_partial + dollars(usd),
    )
    return ", ".join(part for part in parts if part)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
