"""Compare the values of two steps. What they share as blobs is never read."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import DecodeError

from agents_devtools_collector.conversation import diff
from agents_devtools_collector.conversation.diff import Difference
from agents_devtools_collector.conversation.messages import CACHE_MARKERS
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.store.abridging import MARK
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import REFERENCE
from agents_devtools_protocol.lenient_json import decode_json

VALUES = ("input", "request", "output")  # the fields that are JSON
LONG_BYTES = 64 * 1024

ABSENT = object()  # a member, an item or a whole value that one side lacks

_ITEMS_REMEMBERED = 20_000


class _Item(NamedTuple):
    digest: int
    kind: str
    value: bytes


_MARKER = _Item(0, "marker", b"")  # Bedrock's cache marker is an item of its own


def size_behind(text: str | None) -> int:
    """How long the value is that this text refers to; 0 if it is no reference."""
    found = text and text.startswith('{"$piece"') and REFERENCE.fullmatch(text.encode())
    return int(found[2]) if found else 0


class ValueComparer:
    """Each call repeats the history before it. Where that is long, a message that differs is
    listed for the first call that has it, and counted in `repeated` for the others."""

    def __init__(self, first: Data, second: Data) -> None:
        self.repeated = 0
        self._data = first, second
        self._old, self._new = first.expander, second.expander
        self._items = [
            lru_cache(_ITEMS_REMEMBERED)(partial(_item, one.expander)) for one in self._data
        ]
        self._listed: dict[tuple[int | None, int | None], int] = {}

    def fetch(self, pairs: list[tuple[str | None, str | None]]) -> None:
        """Get the blobs of all these values now, which saves requests."""
        for side, data in enumerate(self._data):
            data.fetch_blobs([pair[side] or "" for pair in pairs if pair[0] != pair[1]])

    def decoded(self, text: str | None, is_new: bool) -> Any:
        return value_of(self._data[is_new], text)

    def differences(
        self, kind: str, field: str, old: str | None, new: str | None, skipped: Collection[str]
    ) -> Iterator[Difference]:
        """`kind` is that of the steps, and `skipped` names members of an object."""
        first, second = self._data
        if field not in VALUES:
            was, now = whole_text(first, old), whole_text(second, new)
            return _differences(ABSENT if was is None else was, ABSENT if now is None else now)
        before, after = spelt(first, old), spelt(second, new)
        if kind in ("tool", "retrieval"):
            values = decoded(self._old, before), decoded(self._new, after)
            return _differences(*map(diff.essential_data, values))
        is_long = field != "output" and size_behind(new) > LONG_BYTES
        left, right = self._old.members(before), self._new.members(after)
        if field == "output" or not (left and right and (is_long or field == "request")):
            return self._between(before, after, "", is_long)
        return (
            found
            for name in left | right
            if name not in skipped and name not in diff.MADE_UP and name not in CACHE_MARKERS
            for found in self._between(left.get(name, b""), right.get(name, b""), name, is_long)
        )

    def _between(self, old: bytes, new: bytes, name: str, is_long: bool) -> Iterator[Difference]:
        if old == new:
            return
        path, before, after = name and f".{name}", self._old.items(old), self._new.items(new)
        if not (is_long and before and after and self._new.members(after[0])):
            yield from self._decoded_between(old, new, name, path)
            return
        for is_stored_alike, left, right in diff.blocks(before, after):
            if not is_stored_alike:
                olds, news = map(self._items[0], before[left]), map(self._items[1], after[right])
                yield from self._among([*olds], [*news], left.start, right.start, path)

    def _among(
        self, olds: list[_Item], news: list[_Item], old_place: int, new_place: int, path: str
    ) -> Iterator[Difference]:
        for old, new in diff.aligned(olds, news, attrgetter("digest"), attrgetter("kind")):
            pair = (old.digest if old else None), (new.digest if new else None)
            if pair in self._listed:
                self.repeated += self._listed[pair]
            elif pair[0] != pair[1] and (new or old or _MARKER) is not _MARKER:
                before, after = (one.value if one else b"" for one in (old, new))
                place = f"{path}[{new_place if new else old_place}]"
                found = list(self._decoded_between(before, after, "", place))
                self._listed[pair] = len(found)
                yield from found
            old_place, new_place = old_place + bool(old), new_place + bool(new)

    def _decoded_between(
        self, old: bytes, new: bytes, name: str, path: str
    ) -> Iterator[Difference]:
        before, after = decoded(self._old, old), decoded(self._new, new)
        return _differences(diff.essential(before, name), diff.essential(after, name), path)


def _differences(old: Any, new: Any, path: str = "") -> Iterator[Difference]:
    return diff.differences(old, new, path, lambda a, b: type(a) is type(b) and a == b, ABSENT)


def _item(expander: Expander, stored: bytes) -> _Item:
    if stored.startswith(b'{"cachePoint"'):
        return _MARKER
    value = diff.essential(decoded(expander, stored))
    return _Item(diff.digest_of(value), diff.kind_of(value), stored)


def whole_text(data: Data, text: str | None, is_json: bool = False) -> str | None:
    """Of a text that the index may have abridged."""
    if text and MARK in text:
        return str(data.read("whole", {"text": text, "is_json": is_json})[0]["text"])
    return text


def spelt(data: Data, text: str | None) -> bytes:
    """A value of the index, as a blob would spell it. Empty if there is none."""
    return data.expander.as_in_a_blob((whole_text(data, text, True) or "").encode())


def value_of(data: Data, text: str | None) -> Any:
    """A value of the index, decoded."""
    data.fetch_blobs([text or ""])
    return decoded(data.expander, spelt(data, text or "null"))


def decoded(expander: Expander, value: bytes) -> Any:
    if not value:
        return ABSENT
    text = expander.built(value)
    with suppress(DecodeError, RecursionError):
        return decode_json(text)
    return text.decode(errors="replace")


def texts_in(value: Any) -> Iterator[str]:
    """Its strings and numbers, in order."""
    waiting = [value]
    while waiting:
        one = waiting.pop()
        if isinstance(one, dict | list):
            waiting += reversed(one.values() if isinstance(one, dict) else one)
        elif one is not None:
            yield str(one)
