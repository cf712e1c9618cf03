"""Mend what strict JSON parsers refuse, at the cost of only the character or value at fault."""

import json
import re

from agents_devtools_protocol import limits

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|[\[\]{}]|NaN|-?Infinity', re.DOTALL)
_SUSPECT_IN_STRING = re.compile(r"\\u[dD][89a-fA-F]|[\x00-\x1f]")
_TOO_DEEP = '"…(nested too deep)"'


def repair(text: str) -> str:
    """Replace lone surrogates, bare control characters, NaN, Infinity and extreme nesting."""
    pieces: list[str] = []
    copied = depth = 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in "[{":
            depth += 1
            if depth == limits.NESTING + 1:
                pieces += text[copied : match.start()], _TOO_DEEP
        elif token in "]}":
            if depth == limits.NESTING + 1:
                copied = match.end()
            depth -= 1
        elif depth <= limits.NESTING and (mended := _mend(token)) is not token:
            pieces += text[copied : match.start()], mended
            copied = match.end()
    if depth <= limits.NESTING:
        pieces.append(text[copied:])
    return "".join(pieces)


def _mend(token: str) -> str:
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
