"""What views and rules need of a large value, worked out one value at a time.

In SQL the same would hold two thousand whole values at once, and several copies of each.
"""

import re
from functools import lru_cache
from hashlib import sha256
from typing import Any

from msgspec import DecodeError, json

from agents_devtools_collector.store.expanding import Expander, is_splice
from agents_devtools_protocol.lenient_json import decode_json

_ANSWERS_REMEMBERED = 20_000
_NEVER_PACKED = 1024  # bytes
# These repeat the macros `last_text` and `is_whole`. A test checks that they agree.
_TEXT_NAMES = (
    "content", "prompt", "question", "message", "query", "input", "answer", "output", "text",
    "result",
)  # fmt: skip
_PLACEHOLDER = re.compile(rb'"<[^"<>]*>"').search
_WHOLE_ESCAPES = re.compile(r'"(?:[^"\\]|\\u.{4}|\\[^u])*').match


class Excerpts:
    """Methods take JSON text as the index holds it. Safe across threads."""

    def __init__(self, expander: Expander) -> None:
        self.expander = expander
        self._last = lru_cache(_ANSWERS_REMEMBERED)(self._last_content)
        self._digest = lru_cache(_ANSWERS_REMEMBERED)(self._digest_of)

    def start(self, given: bytes, characters: int) -> str:
        """The start of a string's own text, or of another value's JSON."""
        head = self.expander.head(given, characters * 6 + 6)
        if string := _WHOLE_ESCAPES(head):
            head = decode_json(string[0] + '"')
        return head[:characters]

    def last_text(self, given: bytes, speaker: str) -> str:
        """What the SQL macro `last_text` would give for the whole value, or "" for NULL."""
        value = self.expander.opened(self.expander.as_in_a_blob(given))
        if value.startswith(b"["):
            value = self._last_content(value, speaker)
        elif value.startswith(b"{"):
            value = self._content_of(self.expander.members(value), speaker)
        if not (value := self.expander.opened(value)).startswith(b"["):
            return self._string(value) if value.startswith(b'"') else ""
        texts = (
            self.expander.members(part).get("text", b"null") for part in self.expander.items(value)
        )
        return "\n".join(self._string(one) for one in texts if one != b"null")

    def only(self, given: bytes, shape: dict[str, Any]) -> bytes:
        """The value with only the members that `shape` names, also in each item of a list. For a
        member, `shape` has another shape, or true for all of it, or how much of its `start`."""
        return self._only(self.expander.as_in_a_blob(given), shape)

    def comparable(self, given: bytes) -> bytes:
        """Short JSON that is equal for equal values. It fails `is_whole` if the value would."""
        # Only a reference is short enough to remember.
        return self._digest(given) if len(given) < 100 else self._digest_of(given)

    def _digest_of(self, given: bytes) -> bytes:
        text = self.expander.whole(given)
        if len(text) < _NEVER_PACKED:  # an equal value may have come with fewer spaces
            return text
        lower = text.lower()
        if b"redacted" in lower or "…(truncated)".encode() in lower or _PLACEHOLDER(text):
            return b'"redacted"'
        if not text.startswith(b'"'):
            try:
                text = json.encode(decode_json(text), order="sorted")
            except (DecodeError, RecursionError):  # it is compared as it was written
                pass
        return b'{"sha256":"%b"}' % sha256(text).hexdigest().encode()

    def _only(self, value: bytes, shape: Any) -> bytes:
        if shape is True:
            return self.expander.built(value)
        if isinstance(shape, int):
            return value if value == b"null" else json.encode(self._string(value)[:shape])
        if (value := self.expander.opened(value)).startswith(b"["):
            return b"[%b]" % b",".join(
                self._only(item, shape) for item in self.expander.items(value)
            )
        members = self.expander.members(value)
        return b"{%b}" % b",".join(
            b"%b:%b" % (json.encode(name), self._only(members[name], inner))
            for name, inner in shape.items()
            if name in members
        )

    def _content_of(self, members: dict[str, bytes], speaker: str) -> bytes:
        if said := self._last_content(members.get("messages", b""), speaker):
            return said
        named = (members[name] for name in _TEXT_NAMES if name in members)
        for value in members.values() if len(members) == 1 else named:
            if self.expander.opened(value).startswith(b'"'):
                return value
        return members.get("content", b"")

    def _last_content(self, messages: bytes, speaker: str) -> bytes:
        """The content of the speaker's last message, not yet expanded. Empty if there is none."""
        for item in reversed(self.expander.entries(messages) or ()):
            if is_splice(item):
                if last := self._last(item, speaker):
                    return last
            elif (members := self.expander.members(item)).get("role") == json.encode(speaker):
                return members.get("content", b"null")
        return b""

    def _string(self, value: bytes) -> str:
        """A string's own text, or another value's JSON."""
        text = self.expander.built(value)
        return str(decode_json(text)) if text.startswith(b'"') else text.decode()
