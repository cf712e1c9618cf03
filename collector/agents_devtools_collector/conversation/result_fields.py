"""Read the members of a tool's result that is an object, in JSON or as Python prints it."""

import re
from itertools import islice
from typing import Any

from msgspec import DecodeError, Raw, json

from agents_devtools_protocol.lenient_json import raw_members
from agents_devtools_protocol.values import Object

_DECODED_WHOLE = 20_000  # characters
_MOST_MEMBERS, _MOST_TOKENS = 100, 400
_SCANNED = 200_000  # characters

_OPENS = re.compile(r"""\{\s*['"]|[A-Z]\w{0,60}\((?=\w+=)""").match
_TOKENS = re.compile(
    r"""(?:(?<![\w.])b)?(?:"(?>[^"\\]++|\\.)*+"?|'(?>[^'\\]++|\\.)*+'?)|[\[\]{}(),:=]""", re.DOTALL
).finditer
_CONSTANTS = {
    "True": True, "true": True, "False": False, "false": False, "None": None, "null": None,
}  # fmt: skip
_decode_object = json.Decoder(Object).decode
_ESCAPES = re.compile(r"""\\([n'"\\])""")


def fields_in(text: str) -> Object:
    """Empty if it is no object. Of a large one, long lists and objects inside are left out."""
    if (opening := _OPENS(text)) is None:
        return {}
    try:
        if len(text) <= _DECODED_WHOLE:
            return _decode_object(text)
        members = islice(raw_members(text).items(), _MOST_MEMBERS)
        return {key: _bounded(raw) for key, raw in members}
    except (DecodeError, RecursionError, UnicodeError):
        return _scanned(text, 1 if text[0] == "{" else opening.end())


def _bounded(raw: Raw) -> Any:
    is_text = memoryview(raw)[0] == ord('"')
    return json.decode(raw) if is_text or len(raw) <= _DECODED_WHOLE else None


def _scanned(text: str, start: int) -> Object:
    """For a dictionary's or a dataclass's `repr`, and for JSON that was cut short."""
    fields: Object = {}
    key, depth = None, 0
    for token in islice(_TOKENS(text, start, _SCANNED), _MOST_TOKENS):
        mark = token[0] if token.end() - token.start() == 1 else ""
        if mark in ("[", "{", "("):
            depth += 1
        elif depth:
            depth -= mark in ("]", "}", ")")
        elif mark in (":", "=") and key is None:
            key, start = text[start : token.start()].strip().strip("'\""), token.end()
        elif mark in (",", "}", ")"):
            if key is not None:
                fields[key] = _value(text[start : token.start()].strip())
            if mark != ",":
                break
            key, start = None, token.end()
    else:
        if key is not None and not depth:
            fields[key] = _value(text[start : start + _DECODED_WHOLE].strip())
    return fields


def _value(source: str) -> Any:
    if source in _CONSTANTS or not source:
        return _CONSTANTS.get(source)
    if source[0] in "'\"" or source.startswith(("b'", 'b"')):
        quoted = source.removeprefix("b")
        words = quoted[1:_DECODED_WHOLE].removesuffix(quoted[0])
        return _ESCAPES.sub(lambda found: "\n" if found[1] == "n" else found[1], words)
    try:
        return _scanned(source, 1) if source[0] == "{" else json.decode(source)
    except (DecodeError, RecursionError, UnicodeError):
        return source
