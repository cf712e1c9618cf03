"""Replace credentials, and what the user's own patterns match, in log lines.

Looking closely costs fifty times as much as storing an event, so one quick search of a whole
batch finds the places that deserve it.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.recording.credentials import (
    REDACTED,
    hints,
    is_credential,
    is_paired,
    without_credentials,
)
from agents_devtools_collector.sources.references import STRING

_STRING = STRING.pattern.decode()
_STRING_OR_MEMBER = re.compile(
    rf"(?P<first>{_STRING})(?:\s*:\s*(?P<value>{_STRING}|-?\d[\d.eE+-]*|\[\s*{_STRING}\s*\]))?"
)
_PAIR = re.compile(
    r'(?P<before>"(?P<name>[\w.-]{0,60}?(?i:password|passwd|secret|key|token|authorization))"'
    r', ?(?P<label>"value": ?)?")(?P<value>(?>[^"\\]++|\\.)*+)(?="(?! ?:))'
)


class Redactor:
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        """`patterns` are the user's own. Raises InputError for one that does not compile."""
        self._own = []
        for pattern in patterns:
            try:
                self._own.append(re.compile(pattern))
            except re.error as error:
                raise InputError(
                    f"--redact {pattern!r} is no regular expression: {error}."
                ) from None

    def clean(self, lines: bytes) -> bytes:
        pieces: list[bytes] = []
        done = 0
        for start, end in [(0, len(lines))] if self._own else _suspect_lines(lines):
            cleaned = _PAIR.sub(_clean_pair, lines[start:end].decode())
            cleaned = _STRING_OR_MEMBER.sub(self._clean_member, cleaned)
            pieces += lines[done:start], cleaned.encode()
            done = end
        return b"".join([*pieces, lines[done:]]) if pieces else lines

    def _clean_member(self, match: re.Match[str]) -> str:
        first, value = match["first"], match["value"]
        if value is None:
            is_key = match.string.startswith(":", match.end())
            return first if is_key else self._clean_string(first)
        if first == '"$piece"':  # a reference, which a user's pattern must not break
            return match[0]
        if is_credential(first[1:-1][-60:], value.strip('[]" ')):
            return f'{first}:"{REDACTED}"'
        return f"{first}:{re.sub(_STRING, lambda string: self._clean_string(string[0]), value)}"

    def _clean_string(self, token: str) -> str:
        text = json.decode(token, type=str)
        cleaned = without_credentials(text.encode()).decode()
        for pattern in self._own:
            cleaned = pattern.sub(lambda found: found[0] and REDACTED, cleaned)
        return token if cleaned == text else json.encode(cleaned).decode()


def _clean_pair(pair: re.Match[str]) -> str:
    is_secret = is_paired(pair["name"], pair["value"], bool(pair["label"]))
    return pair["before"] + REDACTED if is_secret else pair[0]


def _suspect_lines(lines: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    for place in hints(lines):
        if place >= end:
            start = lines.rfind(b"\n", 0, place) + 1
            end = lines.find(b"\n", place) % (len(lines) + 1)  # the last needs no line break
            yield start, end
