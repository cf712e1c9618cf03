"""Give back the values that references stand for, or as little of them as is needed."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Raw, json

from agents_devtools_collector.recording.pieces import Pieces
from agents_devtools_collector.sources.references import (
    MISSING,
    PACKED_END,
    REFERENCE,
    STRING,
    TOKEN,
    WHOLE_TOKEN,
    escaped,
    unescaped,
)
from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import raw_items, raw_members

_WORTH_REMEMBERING = range(4096, 256 * 1024)
_REMEMBERED_BYTES = 24 * limits.MIB
_ANSWERS_REMEMBERED = 20_000


class Expander:
    """Reads JSON text that may hold references. Safe across threads."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self._built: dict[bytes, bytes] = {}  # each call of a conversation needs the same ones
        self._built_bytes = 0
        self._mentions = lru_cache(_ANSWERS_REMEMBERED)(self._piece_mentions)
        self._last = lru_cache(_ANSWERS_REMEMBERED)(self._last_in_piece)

    def whole(self, text: bytes) -> bytes:
        return b"".join(self._values(text))

    def built(self, text: bytes) -> bytes:
        """The same for a piece's text, which spells its references otherwise."""
        return b"".join(self.fragments(text))

    def line(self, line: bytes) -> bytes:
        """A line of a recording, without its line break."""
        return self.whole(line[: -len(PACKED_END)] + b"}") if line.endswith(PACKED_END) else line

    def head(self, text: bytes, characters: int) -> str:
        start = bytearray()
        for fragment in self._values(text, is_lazy=True):
            start += fragment[: characters * 4]
            if len(start) >= characters * 4:
                break
        return start.decode(errors="ignore")[:characters]

    def mentions(self, text: bytes, search: str) -> bool:
        """Whether the whole text holds `search`, in any case."""
        search = search.lower()
        return search in REFERENCE.sub(b"\0", text).decode().lower() or any(
            self._mentions(piece_id, search) for piece_id, _ in REFERENCE.findall(text)
        )

    def ending(self, text: bytes, role: str) -> bytes:
        """The value with, of its messages, only the last of `role`, and only its text."""
        value = self._referred(text)
        if value.startswith(b"{"):
            members = {name: self.opened(one) for name, one in raw_members(value).items()}
            if members.get("messages", b"").startswith(b"["):
                members["messages"] = self._only_last(members["messages"], role)
            value = json.encode({name: Raw(one) for name, one in members.items()})
        elif value.startswith(b"["):
            value = self._only_last(value, role)
        return self.built(value)

    def as_in_a_piece(self, value: Raw | bytes) -> bytes:
        """A value of an event, as a piece would spell it."""
        if found := REFERENCE.fullmatch(text := bytes(value)):
            return b'"$=%b"' % found[1]
        return escaped(self.whole(text))

    def opened(self, value: Raw | bytes) -> bytes:
        """The text of the piece that a token stands for. Any other value stays as it is."""
        found = WHOLE_TOKEN(value := bytes(value))
        return self._text(found[2]) if found else value

    def fragments(self, text: bytes, is_lazy: bool = False) -> Iterator[bytes]:
        done = 0
        for found in TOKEN.finditer(text):
            quote = found[1] != b"~"
            yield unescaped(text[done : found.start() - quote])
            yield from self._inside(found[2], found[1] != b"=", is_lazy)
            done = found.end() + quote
        yield unescaped(text[done:])

    def _values(self, text: bytes, is_lazy: bool = False) -> Iterator[bytes]:
        done = 0
        for found in REFERENCE.finditer(text):
            yield text[done : found.start()]
            yield from self._inside(found[1], False, is_lazy)
            done = found.end()
        yield text[done:]

    def _inside(self, piece_id: bytes, is_spliced: bool, is_lazy: bool) -> Iterator[bytes]:
        if (built := self._built.get(piece_id)) is not None:
            yield built[1:-1] if is_spliced else built
            return
        text = self._text(piece_id)
        if is_lazy or b"$" not in text or self._size(piece_id) not in _WORTH_REMEMBERING:
            yield from self.fragments(text[1:-1] if is_spliced else text, is_lazy)
            return
        built = b"".join(self.fragments(text, is_lazy=True))
        if (size := self._built_bytes + len(built)) > _REMEMBERED_BYTES:
            self._built, size = {}, len(built)
        self._built[piece_id], self._built_bytes = built, size
        yield built[1:-1] if is_spliced else built

    def _size(self, piece_id: bytes) -> int:
        shape = self.pieces.shape(piece_id)
        return shape.size if shape else 0

    def _text(self, piece_id: bytes) -> bytes:
        return self.pieces.text(piece_id) or b'"%b"' % MISSING

    def _referred(self, text: bytes) -> bytes:
        return self._text(found[1]) if (found := REFERENCE.fullmatch(text)) else b"null"

    def _piece_mentions(self, piece_id: bytes, search: str) -> bool:
        text = self._text(piece_id)
        inner = []

        def shown(string: re.Match[bytes]) -> bytes:
            if found := WHOLE_TOKEN(string[0]):
                inner.append(found[2])
                return b"\0"
            return self.built(string[0])  # a match may lie across its parts

        own = STRING.sub(shown, text) if b"$" in text else unescaped(text)
        return search in own.decode().lower() or any(self._mentions(one, search) for one in inner)

    def _only_last(self, messages: bytes, role: str) -> bytes:
        return b"[%b]" % self._last_in(messages, role)

    def _last_in_piece(self, piece_id: bytes, role: str) -> bytes:
        return self._last_in(self._text(piece_id), role)

    def _last_in(self, messages: bytes, role: str) -> bytes:
        """Not yet expanded, and empty if there is none."""
        for item in reversed(raw_items(messages) if messages.startswith(b"[") else []):
            if (found := WHOLE_TOKEN(item)) and found[1] == b"*":
                if last := self._last(bytes(found[2]), role):
                    return last
            elif (message := self.opened(item)).startswith(b"{"):
                members = raw_members(message)
                if bytes(members.get("role", b"")) == json.encode(role):
                    content = self._without_media(members.get("content", Raw(b"null")))
                    return b'{"role":%b,"content":%b}' % (members["role"], content)
        return b""

    def _without_media(self, content: Raw) -> bytes:
        parts = self.opened(content)
        if not parts.startswith(b"["):
            return bytes(content)
        return b"[%b]" % b",".join(self._texts_among(parts))

    def _texts_among(self, parts: bytes) -> Iterator[bytes]:
        for item in raw_items(parts):
            found, part = WHOLE_TOKEN(item), self.opened(item)
            if found and found[1] == b"*" and part.startswith(b"["):
                yield from self._texts_among(part)
            elif part.startswith(b"{") and "text" in (members := raw_members(part)):
                yield b'{"text":%b}' % members["text"]
