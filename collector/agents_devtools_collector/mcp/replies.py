"""Keep a reply to a bounded size, and say what was left out."""

from collections.abc import Iterable

import msgspec

LONGEST_ITEM = 8_000
_REPLY_CHARACTERS = 20_000


def page(heading: str, items: Iterable[str], skip: int, total: int) -> str:
    (heading, *lines), _ = fitting([heading, *items])
    if (reached := skip + len(lines)) < total:
        lines.append(f"[{total - reached:,} more. Call again with skip={reached}.]")
    return "\n".join([heading, *lines])


def fitting(items: list[str]) -> tuple[list[str], bool]:
    """Return the items that fit in a reply, and whether all of them did."""
    room = _REPLY_CHARACTERS - 100  # leaves room for the note that says what was left out
    kept: list[str] = []
    for item in items:
        if len(item) > LONGEST_ITEM:
            item = f"{item[:LONGEST_ITEM]}… [cut: {len(item):,} characters in all]"
        if (room := room - len(item) - 1) < 0:
            return kept, False
        kept.append(item)
    return kept, True


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
