"""Read JSON that strict parsers refuse, replacing only the character or value at fault."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from agents_devtools_protocol import limits

T = TypeVar("T")

# One level of an object or a list, with its values left as text.
raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
raw_items = msgspec.json.Decoder(list[msgspec.Raw]).decode

_decode = msgspec.json.Decoder().decode
_TOKEN = re.compile(r'"(?>[^"\\]++|\\.)*+(?:"|\\?\Z)|[\[\]{}]|NaN|-?Infinity', re.DOTALL)
_SUSPECT_IN_STRING = re.compile(r"\\u[dD][89a-fA-F]|[\x00-\x1f]")
_TOO_DEEP = '"…(nested too deep)"'


def lenient(decode: Callable[[Any], T], text: str | bytes | msgspec.Raw) -> T:
    """Decode, after a repair if that is needed. Raises DecodeError if it is not JSON."""
    try:
        return decode(text)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, RecursionError):
        return decode(_repair(text if isinstance(text, str) else str(text, "utf-8")))


def decode_json(text: str | bytes | msgspec.Raw) -> Any:
    try:
        return _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return lenient(_decode, text)


def end_of_value(text: str, start: int) -> int:
    """Find the end of an object or array by counting brackets, when it is too deep to parse."""
    depth = 0
    for match in _TOKEN.finditer(text, start):
        if not (depth := depth + (match[0] in "[{") - (match[0] in "]}")):
            return match.end()
    return len(text)


def _repair(text: str) -> str:
    """Replace lone surrogates, bare control characters, NaN, Infinity and extreme nesting."""
    parts: list[str] = []
    copied = depth = 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in "[{":
            depth += 1
            if depth == limits.NESTING + 1:
                parts += text[copied : match.start()], _TOO_DEEP
        elif token in "]}":
            if depth == limits.NESTING + 1:
                copied = match.end()
            depth -= 1
        elif depth <= limits.NESTING and (repaired := _repair_token(token)) is not token:
            parts += text[copied : match.start()], repaired
            copied = match.end()
    if depth <= limits.NESTING:
        parts.append(text[copied:])
    return "".join(parts)


def _repair_token(token: str) -> str:
    if token[0] != '"':
        return f'"{token}"'
    if not _SUSPECT_IN_STRING.search(token):
        return token
    try:
        value: str = json.loads(token, strict=False)
    except ValueError:
        return token
    whole = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return json.dumps(whole, ensure_ascii=False)
