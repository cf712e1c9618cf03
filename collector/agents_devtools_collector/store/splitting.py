"""Split a large JSON value into blobs, so that what it shares with earlier ones is stored once.

Where a list is cut depends on its items and not on their places. So a history that grows, is
edited or loses its start keeps most of its blobs. Only what is new is redacted.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from secrets import randbits
from typing import TypeVar
from zlib import crc32

from msgspec import Raw, json
from xxhash import xxh3_128_digest

from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.references import canonical, escaped, token
from agents_devtools_protocol.lenient_json import raw_items, raw_members

Json = TypeVar("Json", bytes, Raw)

_WORTH_SPLITTING, _WORTH_A_BLOB = 256, 128
_GROUP_OF_ITEMS, _GROUP_OF_TOKENS, _LONGEST_GROUP = 512, 64, 64  # bytes, bytes and items
_TOKENS_AT_THE_TOP = 6
_LONG_TEXT, _GROUP_OF_LINES = 8192, 2048
_DEEPEST = 12
_OBJECT, _LIST, _STRING = b'{["'
_BREAK_IN_TEXT = re.compile(rb"\\n|\},").search
_DATA_URL = re.compile(rb'"data:[\w/+.;=-]{0,100},').match
_HOLDS_STRUCTURES = re.compile(rb"\{|\[\s*[{\[]").match
_HOLDS_NUMBERS = re.compile(rb"\[\s*[-\d]").match
# Every request is hashed several times over. The seed keeps anyone from preparing a collision.
_digest = partial(xxh3_128_digest, seed=randbits(64))


class Splitter:
    """For one thread at a time."""

    def __init__(self, blobs: BlobStore, clean: Callable[[bytes], bytes]) -> None:
        """`clean` redacts JSON text."""
        self._blobs = blobs
        self._clean = clean
        self._seen: dict[Hashable, bytes] = {}  # what stands for a value, by its digest

    @property
    def remembered(self) -> int:
        return len(self._seen)

    def blob_for(self, name: str, value: Raw) -> bytes:
        """The id of the blob that holds the member `name`, redacted."""
        if memoryview(value)[0] != _STRING:
            return self._member(name, value)
        # In OTLP, a text with all the tools comes with every call, and is slow to redact.
        if (blob_id := self._seen.get(key := (name, _digest(value)))) is None:
            blob_id = self._seen[key] = self._member(name, value)
        return blob_id

    def _member(self, name: str, value: Raw) -> bytes:
        [short] = self._shortened([name], [value], 0)
        return short[3:-1] if short.startswith(b'"$=') else self._blobs.put(short)

    def _value(self, value: Raw, depth: int) -> bytes:
        """A token, or text that is not worth a blob. A string has been redacted already."""
        if len(value) < _WORTH_SPLITTING:
            return escaped(bytes(value))
        digest = _digest(value)
        if (short := self._seen.get(digest)) is None:
            short = self._seen[digest] = self._kept(b"=", self._split(value, depth + 1))
        return short

    def _split(self, value: Raw, depth: int) -> bytes:
        opener = memoryview(value)[0]
        if opener == _STRING:
            return self._text(bytes(value))
        if opener not in (_OBJECT, _LIST) or depth > _DEEPEST or _HOLDS_NUMBERS(value):
            return escaped(self._clean(canonical(value)))
        if opener == _OBJECT:
            members = raw_members(value)
            shortened = self._shortened(list(members), list(members.values()), depth)
            names = (escaped(json.encode(name)) for name in members)
            return b"{%b}" % b",".join(map(b"%b:%b".__mod__, zip(names, shortened, strict=True)))
        groups = [self._group(group, depth) for group in _groups(raw_items(value), _GROUP_OF_ITEMS)]
        return self._tree(groups, b"*", lambda parts: b"[%b]" % b",".join(parts))

    def _group(self, items: Sequence[Raw], depth: int) -> bytes:
        digest = _digest(b",".join([b"", *items]))
        if (short := self._seen.get(digest)) is None:
            text = b"[%b]" % b",".join(self._shortened(None, items, depth))
            short = self._seen[digest] = self._kept(b"*", text)
        return short

    def _shortened(self, names: list[str] | None, values: Sequence[Raw], depth: int) -> list[bytes]:
        """A secret is known by its name or its neighbour, so those are redacted together. Large
        structures are left out of that, and are redacted if they turn out to be new."""
        apart = {
            place
            for place, value in enumerate(values)
            if len(value) >= _WORTH_SPLITTING and _HOLDS_STRUCTURES(value)
        }
        if len(apart) == len(values):
            return [self._value(value, depth) for value in values]
        rest = [{} if place in apart else value for place, value in enumerate(values)]
        together = json.encode(rest if names is None else dict(zip(names, rest, strict=True)))
        cleaned = self._clean(canonical(together))
        clean = raw_items(cleaned) if names is None else raw_members(cleaned).values()
        return [
            self._value(values[place] if place in apart else value, depth)
            for place, value in enumerate(clean)
        ]

    def _text(self, string: bytes) -> bytes:
        """Some agents keep their history in one growing text. An image is the same blob with or
        without the head of a data URL."""
        if head := _DATA_URL(string):
            data = escaped(b'"' + string[head.end() :])
            return b'%b%b"' % (head[0], self._kept(b"~", data))
        if len(string) < _LONG_TEXT or not _BREAK_IN_TEXT(string, _GROUP_OF_LINES):
            return escaped(string)
        groups, start = [], 1
        while start < len(string) - 1:
            found = _BREAK_IN_TEXT(string, start + _GROUP_OF_LINES)
            end = found.end() if found else len(string) - 1
            groups.append(self._token(b"~", escaped(b'"%b"' % string[start:end])))
            start = end
        return self._tree(groups, b"~", lambda parts: b'"%b"' % b"".join(parts))

    def _tree(
        self, parts: list[bytes], kind: bytes, join: Callable[[Sequence[bytes]], bytes]
    ) -> bytes:
        """Make blobs of groups of tokens too, or their list would grow with the history."""
        while len(parts) > _TOKENS_AT_THE_TOP:
            parts = [self._kept(kind, join(group), 0) for group in _groups(parts, _GROUP_OF_TOKENS)]
        return join(parts)

    def _kept(self, kind: bytes, text: bytes, worth_a_blob: int = _WORTH_A_BLOB) -> bytes:
        if len(text) >= max(worth_a_blob, _GROUP_OF_TOKENS):
            return self._token(kind, text)
        return text if kind == b"=" else text[1:-1]

    def _token(self, kind: bytes, text: bytes) -> bytes:
        digest = b"=" + _digest(text)  # longer, so that it is not taken for a value's
        if (blob_id := self._seen.get(digest)) is None:
            blob_id = self._seen[digest] = self._blobs.put(text)
        return token(kind, blob_id)


def _groups(items: list[Json], least_bytes: int) -> Iterator[list[Json]]:
    start = size = 0
    for end, item in enumerate(items, 1):
        size += len(item)
        is_enough = size >= least_bytes and end - start > 1
        if is_enough and (crc32(item) % 3 == 0 or end - start >= _LONGEST_GROUP):
            yield items[start:end]
            start, size = end, 0
    if start < len(items):
        yield items[start:]
