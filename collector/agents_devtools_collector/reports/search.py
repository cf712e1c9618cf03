"""Find a text in what the steps of all runs were given, gave or failed with."""

import re

import msgspec

from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.values import texts_in, value_of, whole_text

_BEFORE, _AFTER = 80, 120


def search_steps(data: Data, text: str, skip: int, limit: int) -> list[Row]:
    """A row for each field that has it in any case, with an `excerpt`."""
    asked = {"search": text, "escaped": msgspec.json.encode(text).decode()[1:-1]}
    hits = data.read("search_steps", asked | {"skip": skip, "limit": limit, "settled": True})
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    for hit in hits:
        stored = hit.pop("text")
        value = whole_text(data, stored) if hit["field"] == "error" else value_of(data, stored)
        # The text around a number or a member's name says more than that does by itself.
        within = (one for one in texts_in(value) if len(one) > _BEFORE and pattern.search(one))
        whole = value if isinstance(value, str) else next(within, None)
        hit["excerpt"] = _excerpt(whole or msgspec.json.encode(value).decode(), text)
    return hits


def _excerpt(text: str, wanted: str) -> str:
    spellings = wanted, msgspec.json.encode(wanted).decode()[1:-1]
    found = re.search("|".join(map(re.escape, spellings)), text, re.IGNORECASE)
    start, end = (max(found.start() - _BEFORE, 0), found.end() + _AFTER) if found else (0, _AFTER)
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
