"""Find some words in what the steps of all runs were given, gave or failed with."""

import msgspec

from agents_devtools_collector.base.search_terms import excerpt, terms_of
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.values import texts_in, value_of, whole_text

_BEFORE, _AFTER = 80, 120


def search_steps(data: Data, text: str, skip: int, limit: int) -> list[Row]:
    """A row for each field that has all of them, with an `excerpt`."""
    if not (terms := terms_of(text)):
        return []
    hits = data.read(
        "search_steps", {"search": text, "skip": skip, "limit": limit, "settled": True}
    )
    for hit in hits:
        stored = hit.pop("text")
        value = whole_text(data, stored) if hit["field"] == "error" else value_of(data, stored)
        # The text around a number or a member's name says more than that does by itself.
        long = (one for one in texts_in(value) if len(one) > _BEFORE)
        within = (one for one in long if all(term.is_in(one) for term in terms))
        whole = value if isinstance(value, str) else next(within, None)
        whole = whole or msgspec.json.encode(value).decode()
        hit["excerpt"] = "".join(excerpt(whole, terms, _BEFORE, _AFTER)) or whole[:_AFTER]
    return hits
