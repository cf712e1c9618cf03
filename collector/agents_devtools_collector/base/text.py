"""Escape users' text, so that it cannot control a terminal."""

import re

# Matches control characters, and the characters that reorder or break a line.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FAMILIAR = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def printable(text: str) -> str:
    """Escape control characters as JSON does, so JSON text keeps its meaning."""
    return _ACTIVE.sub(lambda found: _FAMILIAR.get(found[0]) or f"\\u{ord(found[0]):04x}", text)


def notice(*lines: str) -> str:
    """Escape each line and put our name before it, to tell it from the program's own output."""
    return "\n".join(printable(f"agents-devtools: {line}") for line in lines)


def error_text(error: Exception) -> str:
    return "Error: " + "\n".join(map(printable, str(error).splitlines()))
