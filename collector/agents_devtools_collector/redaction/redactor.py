"""Replace credentials, and what the user's own patterns match, in log lines.

A full check costs fifty times as much as storing an event. So one quick search of the whole batch
finds the suspect places, and only those are checked.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter

from msgspec import json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.redaction.credentials import (
    credentials_in,
    merged,
    replaced,
    suspect_places,
)
from agents_devtools_collector.redaction.named_secrets import is_credential
from agents_devtools_collector.redaction.secret_rules import REDACTED, Range
from agents_devtools_protocol.wire.vectors import PACKED

# A string, with its value if it is a key, or with the strings that follow it in a list. These are
# for JSON in which `_masked` has hidden the escaped quotes.
_STRING = re.compile(rb'"[^"]*+"')
_STRINGS = re.compile(
    rb"(?P<first>%b)(?:\s*:\s*(?P<value>%b|-?\d[\d.eE+-]*|\[\s*%b\s*\])|(?P<more>(?>\s*,\s*%b)++))?"
    % ((_STRING.pattern,) * 4)
)
# As in {"name": "DB_PASSWORD", "value": ...}.
_NAME_BEFORE_A_VALUE = re.compile(rb'"([\w.-]{1,80})", ?\Z').search
# The text before a list that marks it as a login, or as the arguments of a named command.
_HEADING = re.compile(rb'(?:"auth"|"[\w./-]+", ?"args"): ?\[\Z').search
_NAME_REACH, _JUDGED_BYTES = 90, 2000
_BETWEEN_ITEMS = b'",\n"'
_BEGIN = b'"-----BEGIN PRIVATE KEY-----\\n'
_ENDS_REDACTED = re.compile(rb'\[redacted](?:\\+[rn])+"\Z').search
_ENDS_IN_BASE64 = re.compile(rb'[A-Za-z0-9+/]{60}(?:\\+[rn])+"\Z').search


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
        """Redact JSON text. Only values change, so it stays valid."""
        parts: list[bytes] = []
        done, places = 0, suspect_places(lines)
        for offset, end in [(0, len(lines))] if self.patterns else _lines_at(places, lines):
            line = lines[offset:end]
            for match in _STRINGS.finditer(_masked(line)):
                start, end = offset + match.start(), offset + match.end()
                is_suspect = bisect_left(places, start - _NAME_REACH) < bisect_left(places, end)
                if is_suspect or self.patterns:
                    for (start, end), cleaned in self._changes(line, match):
                        parts += lines[done : offset + start], cleaned
                        done = offset + end
        return b"".join([*parts, lines[done:]]) if parts else lines

    def secrets_in(self, text: bytes) -> list[Range]:
        """The ranges of plain text that must be redacted, in order."""
        found = credentials_in(text)
        letters = text.decode() if self.patterns else ""
        for pattern in self.patterns:
            done = end = 0
            for match in filter(lambda one: one[0], pattern.finditer(letters)):
                start = end + len(letters[done : match.start()].encode())
                done, end = match.end(), start + len(match[0].encode())
                found.append((start, end))
        return merged(found)

    def _changes(self, line: bytes, match: re.Match[bytes]) -> Iterator[tuple[Range, bytes]]:
        """The values that have to change, each with what takes its place."""
        start, end = match.span()
        if match.lastgroup == "value":
            start = match.start("value")
            # No pattern may break a reference, or a vector, whose letters are as good as random.
            if match["first"] == b'"$piece"' or PACKED.fullmatch(line, start, end):
                return
            value = line[start:end].strip(b'[]" ')[:_JUDGED_BYTES].decode(errors="replace")
            if is_credential(_name_of(match), value):
                yield (start, end), json.encode(REDACTED)
                return
        elif line.startswith(b":", end):
            return
        places = [string.span() for string in _STRING.finditer(match.string, start, end)]
        places = [place for place in places if not PACKED.fullmatch(line, *place)]
        texts = [json.decode(line[start:end], type=str).encode() for start, end in places]
        heading = _HEADING(match.string, max(start - _NAME_REACH, 0), start) if texts[1:] else None
        each = _credentials_in_each(texts, heading[0] if heading else b"")
        for place, text, found in zip(places, texts, each, strict=True):
            if found or self.patterns:
                cleaned = replaced(text, found).decode(errors="replace")
                for pattern in self.patterns:
                    cleaned = pattern.sub(lambda own: own[0] and REDACTED, cleaned)
                if cleaned.encode() != text:
                    yield place, json.encode(cleaned)


class SplitKeys:
    """Redacts the blobs of a recording, in their order. A long text is cut at line ends, so a
    blob may be the middle of a private key that was not found when the file was written."""

    def __init__(self, redactor: Redactor) -> None:
        self._clean = redactor.clean
        self._text = self._cleaned = b""
        self._is_in_a_key = False

    def clean(self, text: bytes) -> bytes:
        if not text.startswith(b'"') or b'":' in _masked(text[:300]) or PACKED.match(text):
            return self._clean(text)
        if text != self._text:
            cleaned = self._is_in_a_key and self._clean(_BEGIN + text[1:])
            if not cleaned or cleaned.startswith(_BEGIN):
                cleaned = self._clean(text)
            self._text, self._cleaned = text, cleaned
            self._is_in_a_key = bool(_ENDS_REDACTED(cleaned[-30:]) and _ENDS_IN_BASE64(text[-100:]))
        return self._cleaned


def _masked(line: bytes) -> bytes:
    """Hide escaped quotes, keeping the length. Strings are then found several times as fast."""
    return line.replace(b"\\\\", b"__").replace(b'\\"', b"__")


def _name_of(member: re.Match[bytes]) -> str:
    name, start = member["first"][1:-1][-60:], member.start()
    if name.lower() in (b"value", b"parametervalue") and (
        named := _NAME_BEFORE_A_VALUE(member.string, max(start - _NAME_REACH, 0), start)
    ):
        name = named[1]
    return name.decode(errors="replace")


def _credentials_in_each(items: list[bytes], heading: bytes) -> Iterator[list[Range]]:
    """Search a list's items together as well as singly. In a command's arguments, a header's name
    and value, or the lines of a file, an item's neighbours can show that it is a secret."""
    if len(items) < 2:
        yield from map(credentials_in, items)
        return
    # A long item is no argument or line, and is searched only once.
    short = [item.rstrip() if len(item) <= _JUDGED_BYTES else b"" for item in items]
    joined, start = b'%b"%b"' % (heading, _BETWEEN_ITEMS.join(short)), len(heading) + 1
    together = credentials_in(joined)
    for item, part in zip(items, short, strict=True):
        end = start + len(part)
        low = bisect_right(together, start, key=itemgetter(1))
        high = bisect_left(together, end, key=itemgetter(0)) if part else low
        found = [(max(a, start) - start, min(b, end) - start) for a, b in together[low:high]]
        yield merged(found + credentials_in(item))
        start = end + len(_BETWEEN_ITEMS)


def _lines_at(places: list[int], lines: bytes) -> Iterator[Range]:
    end = 0
    for place in places:
        if place >= end:
            start = lines.rfind(b"\n", 0, place) + 1
            end = lines.find(b"\n", place) % (len(lines) + 1)  # the last needs no line break
            yield start, end
