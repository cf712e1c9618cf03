"""Give back the values that references stand for, or as little of them as is needed."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from cachetools import FIFOCache, cachedmethod
from msgspec import Raw

from agents_devtools_collector.base.search_terms import Term
from agents_devtools_collector.store.abridging import Abridger
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.references import (
    MISSING,
    PACKED_END,
    REFERENCE,
    STRING,
    TOKEN,
    WHOLE_TOKEN,
    escaped,
    token,
    unescaped,
)
from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import raw_items, raw_members
from agents_devtools_protocol.wire.vectors import without_vectors

_WORTH_REMEMBERING = range(4096, 256 * 1024)
_REMEMBERED_BYTES = 24 * limits.MIB
_ANSWERS_REMEMBERED, _ITEMS_REMEMBERED = 20_000, 200_000


def is_splice(entry: bytes) -> bool:
    """Whether an entry of a list stands for several items."""
    return entry.startswith(b'"$*') and bool(WHOLE_TOKEN(entry))


class Expander:
    """Reads JSON text that may hold references, or be abridged. Safe across threads."""

    def __init__(self, blobs: BlobStore, abridger: Abridger | None = None) -> None:
        self.blobs = blobs
        self.abridger = abridger or Abridger()
        # Each call of a conversation needs mostly the same blobs as the last.
        self._built: FIFOCache[bytes, bytes] = FIFOCache(_REMEMBERED_BYTES, len)
        self._splices: FIFOCache[bytes, list[bytes]] = FIFOCache(_ITEMS_REMEMBERED, len)
        self._lock = threading.Lock()
        self._mentions = lru_cache(_ANSWERS_REMEMBERED)(self._blob_mentions)
        # A second cache, or the many blobs of one large value would push out all the values.
        self._value_mentions = lru_cache(_ANSWERS_REMEMBERED)(self._mentions)

    def whole(self, text: bytes) -> bytes:
        return b"".join(self._values(text, lambda token: [self.built(token)]))

    def shown(self, text: bytes) -> bytes:
        """Like `whole`, for SQL and the page, which have no use for an embedding's vectors."""
        return without_vectors(self.whole(text))

    def built(self, text: bytes) -> bytes:
        """Like `whole`, for a blob's text, which spells its references as tokens."""
        return self._assembled(text, self._beneath(text))

    def line(self, line: bytes) -> bytes:
        """Expand one line of a recording, which has no line break."""
        return self.whole(line[: -len(PACKED_END)] + b"}") if line.endswith(PACKED_END) else line

    def head(self, text: bytes, characters: int) -> str:
        start = bytearray()
        for fragment in self._values(text, self._fragments):
            start += fragment[: characters * 4]
            if len(start) >= characters * 4:
                break
        return without_vectors(bytes(start)).decode(errors="ignore")[:characters]

    def mentions(self, text: bytes, search: str | Term) -> bool:
        """Whether the whole text holds `search`, in any case."""
        if isinstance(search, str):
            search = Term(search.lower(), re.escape(search), is_plain=True)
        own = self.abridger.whole_json(REFERENCE.sub(b"\0", text))
        return search.is_in(own.decode(), is_json=True) or any(
            self._value_mentions(blob_id, search) for blob_id, _ in REFERENCE.findall(text)
        )

    def as_in_a_blob(self, value: Raw | bytes) -> bytes:
        """A value of an event, as a blob would spell it."""
        if found := REFERENCE.fullmatch(text := bytes(value)):
            return b'"$=%b"' % found[1]
        return escaped(self.whole(text))

    def opened(self, value: Raw | bytes) -> bytes:
        """The text of the blob that a token stands for. Any other value stays as it is."""
        found = WHOLE_TOKEN(value := bytes(value))
        return self._text(found[2]) if found else value

    def members(self, value: bytes) -> dict[str, bytes]:
        """An object's members, with their tokens unexpanded. Empty for any other value."""
        text = self.opened(value)
        members = raw_members(text) if text.startswith(b"{") else {}
        return {name: bytes(one) for name, one in members.items()}

    def entries(self, value: bytes) -> list[bytes] | None:
        """A list's entries, unexpanded. One may be a splice. None for any other value."""
        text = self.opened(value)
        return list(map(bytes, raw_items(text))) if text.startswith(b"[") else None

    def items(self, value: bytes) -> list[bytes]:
        """The entries of a list, with the items of each splice in its place."""
        found: list[bytes] = []
        for entry in self.entries(value) or ():
            found += self._spliced(entry) if is_splice(entry) else [entry]
        return found

    @cachedmethod(lambda self: self._splices, lambda _, splice: splice, lambda self: self._lock)
    def _spliced(self, splice: bytes) -> list[bytes]:
        return self.items(splice)

    def _values(self, text: bytes, build: Callable[[bytes], Iterable[bytes]]) -> Iterator[bytes]:
        done = 0
        for found in REFERENCE.finditer(text):
            yield self.abridger.whole_json(text[done : found.start()])
            yield from build(token(b"=", found[1]))
            done = found.end()
        yield self.abridger.whole_json(text[done:])

    def _fragments(self, text: bytes) -> Iterator[bytes]:
        """Like `built`, but it reads a blob only when its turn comes."""
        done = 0
        for found in TOKEN.finditer(text):
            quote, inner = found[1] != b"~", self._text(found[2])
            yield unescaped(text[done : found.start() - quote])
            yield from self._fragments(inner if found[1] == b"=" else inner[1:-1])
            done = found.end() + quote
        yield unescaped(text[done:])

    def _beneath(self, text: bytes) -> dict[bytes, bytes]:
        """The blobs that it needs and that are not built yet, read a level at a time."""
        texts: dict[bytes, bytes] = {}
        level = [text]
        while ids := [
            blob_id
            for one in level
            if b"$" in one
            for _, blob_id in TOKEN.findall(one)
            if blob_id not in self._built and blob_id not in texts
        ]:
            found = self.blobs.texts([*{*ids}]) if ids[1:] else {ids[0]: self._text(ids[0])}
            texts |= found
            level = list(found.values())
        return texts

    def _assembled(self, text: bytes, texts: dict[bytes, bytes]) -> bytes:
        if b"$" not in text:
            return unescaped(text)
        parts: list[bytes | memoryview] = []
        done = 0
        for found in TOKEN.finditer(text):
            kind, blob_id = found.groups()
            with self._lock:
                built = self._built.get(blob_id)
            if built is None:
                inner = texts.pop(blob_id, None) or self._text(blob_id)
                built = self._assembled(inner, texts)
                if len(built) in _WORTH_REMEMBERING and b"$" in inner:
                    with self._lock:
                        self._built[blob_id] = built
            quote = kind != b"~"
            parts.append(unescaped(text[done : found.start() - quote]))
            parts.append(built if kind == b"=" else memoryview(built)[1:-1])
            done = found.end() + quote
        return b"".join([*parts, unescaped(text[done:])])

    def _text(self, blob_id: bytes) -> bytes:
        return self.blobs.text(blob_id) or b'"%b"' % MISSING

    def _blob_mentions(self, blob_id: bytes, search: Term) -> bool:
        text = without_vectors(self._text(blob_id))
        inner = []

        def shown(string: re.Match[bytes]) -> bytes:
            if found := WHOLE_TOKEN(string[0]):
                inner.append(found[2])
                return b"\0"
            return self.built(string[0])  # a match may lie across its parts

        own = STRING.sub(shown, text) if b"$" in text else unescaped(text)
        return search.is_in(own.decode(), is_json=True) or any(
            self._mentions(one, search) for one in inner
        )
