"""Replace credentials, and what the user's own patterns match, in log lines.

Looking closely costs fifty times as much as storing an event, so one quick search of a whole
batch finds the places that deserve it.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.recording.credentials import (
    credentials_in,
    merged,
    replaced,
    suspect_places,
)
from agents_devtools_collector.recording.named_secrets import is_credential
from agents_devtools_collector.recording.secret_rules import REDACTED, Range
from agents_devtools_collector.sources.references import STRING

# A string, with its value if it is a key, or with the strings that follow it in a list.
_STRINGS = re.compile(
    rb"(?P<first>%b)(?:\s*:\s*(?P<value>%b|-?\d[\d.eE+-]*|\[\s*%b\s*\])|(?P<more>(?:\s*,\s*%b)++))?"
    % ((STRING.pattern,) * 4)
)
# As in {"name": "DB_PASSWORD", "value": ...}.
_NAME_BEFORE_A_VALUE = re.compile(rb'"([\w.-]{1,80})", ?\Z').search
_NAME_REACH = 90
_BETWEEN_ITEMS = b'",\n"'


class Redactor:
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        """`patterns` are the user's own. Raises InputError for one that does not compile."""
        self.patterns: list[re.Pattern[str]] = []
        for pattern in patterns:
            try:
                self.patterns.append(re.compile(pattern))
            except re.error as error:
                raise InputError(
                    f"--redact {pattern!r} is no regular expression: {error}."
                ) from None

    def clean(self, lines: bytes) -> bytes:
        """Of JSON, which keeps its shape."""
        pieces: list[bytes] = []
        done, places = 0, suspect_places(lines)
        for start, end in [(0, len(lines))] if self.patterns else _lines_at(places, lines):
            cleaned = partial(self._cleaned, places, start)
            pieces += lines[done:start], _STRINGS.sub(cleaned, lines[start:end])
            done = end
        return b"".join([*pieces, lines[done:]]) if pieces else lines

    def secrets_in(self, text: bytes) -> list[Range]:
        """Of plain text, in order."""
        found = credentials_in(text)
        letters = text.decode() if self.patterns else ""
        for pattern in self.patterns:
            done = end = 0
            for match in filter(lambda one: one[0], pattern.finditer(letters)):
                start = end + len(letters[done : match.start()].encode())
                done, end = match.end(), start + len(match[0].encode())
                found.append((start, end))
        return merged(found)

    def _cleaned(self, places: list[int], offset: int, match: re.Match[bytes]) -> bytes:
        start, end = match.span()
        nearest = bisect_left(places, offset + start - _NAME_REACH)
        if not self.patterns and (nearest == len(places) or places[nearest] >= offset + end):
            return match[0]
        first, value = match["first"], match["value"]
        if match["more"]:
            return self._items(match[0])
        if value is None:
            return first if match.string.startswith(b":", end) else self._string(first)
        if first == b'"$piece"':  # a reference, which a user's pattern must not break
            return match[0]
        name = first[1:-1][-60:]
        if name.lower() in (b"value", b"parametervalue") and (
            named := _NAME_BEFORE_A_VALUE(match.string, max(start - _NAME_REACH, 0), start)
        ):
            name = named[1]
        if is_credential(name.decode(errors="replace"), value.strip(b'[]" ').decode()):
            return b'%b:"%b"' % (first, REDACTED.encode())
        return b"%b:%b" % (first, STRING.sub(lambda string: self._string(string[0]), value))

    def _string(self, token: bytes) -> bytes:
        text = json.decode(token, type=str).encode()
        return self._without(credentials_in(text), text, token)

    def _items(self, listed: bytes) -> bytes:
        """A command's arguments, a header's name and value, or the lines of a file: what an item
        is depends on those beside it."""
        tokens = STRING.findall(listed)
        items = [json.decode(token, type=str).encode() for token in tokens]
        together = credentials_in(b'"%b"' % _BETWEEN_ITEMS.join(map(bytes.rstrip, items)))
        start, cleaned = 1, []
        for item, token in zip(items, tokens, strict=True):
            end = start + len(item.rstrip())
            low = bisect_right(together, start, key=lambda one: one[1])
            high = bisect_left(together, end, key=lambda one: one[0])
            found = [(max(a, start) - start, min(b, end) - start) for a, b in together[low:high]]
            found += credentials_in(item) if suspect_places(token) else []
            cleaned.append(self._without(merged(found), item, token))
            start = end + len(_BETWEEN_ITEMS)
        return listed if cleaned == tokens else b",".join(cleaned)

    def _without(self, found: list[Range], text: bytes, token: bytes) -> bytes:
        """`token` is the text as it was written in JSON."""
        if not found and not self.patterns:
            return token
        cleaned = replaced(text, found).decode(errors="replace")
        for pattern in self.patterns:
            cleaned = pattern.sub(lambda match: match[0] and REDACTED, cleaned)
        return token if cleaned.encode() == text else json.encode(cleaned)


def _lines_at(places: list[int], lines: bytes) -> Iterator[Range]:
    end = 0
    for place in places:
        if place >= end:
            start = lines.rfind(b"\n", 0, place) + 1
            end = lines.find(b"\n", place) % (len(lines) + 1)  # the last needs no line break
            yield start, end
