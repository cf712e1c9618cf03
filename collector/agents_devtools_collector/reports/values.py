"""Compare the values of two steps. What they share as blobs is never read."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import lru_cache, partial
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

_ITEMS_REMEMBERED = 20_000
_Keys = Callable[[bytes], tuple[int, str]]


class _Item(NamedTuple):
    digest: int
    kind: str
    place: int
    value: bytes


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
        self._keys = [
            lru_cache(_ITEMS_REMEMBERED)(partial(_keys, one.expander)) for one in self._data
        ]
        self._listed: dict[tuple[int | None, int | None], int] = {}

    def fetch(self, pairs: list[tuple[str | None, str | None]]) -> None:
        """Get the blobs of all these values now, which saves requests."""
        for side, data in enumerate(self._data):
            data.fetch_blobs([pair[side] or "" for pair in pairs if pair[0] != pair[1]])

    def decoded(self, text: str | None, is_new: bool) -> Any:
        self._data[is_new].fetch_blobs([text or ""])
        return _decoded(self._data[is_new].expander, self._spelt(text, is_new))

    def differences(
        self, field: str, old: str | None, new: str | None, skipped: Collection[str]
    ) -> Iterator[Difference]:
        """`skipped` names members of an object."""
        if field not in VALUES:
            return diff.differences(self._whole(old, False, False), self._whole(new, True, False))
        is_long = field != "output" and size_behind(new) > LONG_BYTES
        before, after = self._spelt(old, False), self._spelt(new, True)
        left, right = self._old.members(before), self._new.members(after)
        if field == "output" or not (left and right and (is_long or field == "request")):
            return self._between(before, after, "", is_long)
        return (
            found
            for name in left | right
            if name not in skipped and name not in diff.MADE_UP and name not in CACHE_MARKERS
            for found in self._between(
                left.get(name, b"null"), right.get(name, b"null"), name, is_long
            )
        )

    def _between(self, old: bytes, new: bytes, name: str, is_long: bool) -> Iterator[Difference]:
        if old == new:
            return
        path, before, after = name and f".{name}", self._old.items(old), self._new.items(new)
        if not (is_long and before and after and self._new.members(after[0])):
            yield from self._decoded_between(old, new, name, path)
            return
        for left, right in self._unlike(before, after):
            pair = (left.digest if left else None), (right.digest if right else None)
            if pair in self._listed:
                self.repeated += self._listed[pair]
            elif pair[0] != pair[1] and (shown := right or left):
                old, new = (one.value if one else b"null" for one in (left, right))
                found = list(self._decoded_between(old, new, "", f"{path}[{shown.place}]"))
                self._listed[pair] = len(found)
                yield from found

    def _unlike(
        self, before: list[bytes], after: list[bytes]
    ) -> Iterator[tuple[_Item | None, _Item | None]]:
        """Pairs of items, without those that are stored alike."""
        for is_equal, left, right in diff.blocks(before, after):
            if not is_equal:
                olds, news = map(_keyed, (before, after), (left, right), self._keys)
                yield from diff.aligned(olds, news, lambda one: one.digest, lambda one: one.kind)

    def _decoded_between(
        self, old: bytes, new: bytes, name: str, path: str
    ) -> Iterator[Difference]:
        before, after = _decoded(self._old, old), _decoded(self._new, new)
        return diff.differences(diff.essential(before, name), diff.essential(after, name), path)

    def _spelt(self, text: str | None, is_new: bool) -> bytes:
        """As a blob would spell it."""
        whole = self._whole(text, is_new, True) or "null"
        return self._data[is_new].expander.as_in_a_blob(whole.encode())

    def _whole(self, text: str | None, is_new: bool, is_json: bool) -> str | None:
        if text and MARK in text:
            return str(
                self._data[is_new].read("whole", {"text": text, "is_json": is_json})[0]["text"]
            )
        return text


def _keyed(items: list[bytes], part: slice, keys: _Keys) -> list[_Item]:
    """Bedrock's cache marker is an item of its own."""
    placed = enumerate(items[part], part.start)
    return [_Item(*keys(one), n, one) for n, one in placed if not one.startswith(b'{"cachePoint"')]


def _keys(expander: Expander, item: bytes) -> tuple[int, str]:
    value = diff.essential(_decoded(expander, item))
    return diff.digest_of(value), diff.kind_of(value)


def _decoded(expander: Expander, value: bytes) -> Any:
    text = expander.built(value)
    with suppress(DecodeError, RecursionError):
        return decode_json(text)
    return text.decode(errors="replace")
