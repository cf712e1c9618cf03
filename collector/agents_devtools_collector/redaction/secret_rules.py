"""The form of a rule that finds credentials, and the plain text that every rule reads.

Tools colour their output, put it in JSON strings, and start each line with a number, a path or a
mark. `PlainText` undoes the first two for every rule, and `GUTTER` matches the third.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

REDACTED = "[redacted]"

Range = tuple[int, int]  # a start and an end, in bytes


class SecretRule(NamedTuple):
    """Where one of `hints` occurs and the pattern `confirms` matches, `find` is called with the
    plain text and the position. `confirms` is first tried on JSON, so it must allow for escapes."""

    hints: Iterable[str]
    confirms: str
    find: Callable[[bytes, int], Iterable[Range]]


QUOTE = r"""\\{0,7}["'`]"""
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u....)|(?<=%..))"  # also in JSON or a URL
_GUTTER_PARTS = (
    # A time.
    r"\d[\d/-]{7,9}[T ]\d[\d:.,+Z-]++|\d\d:\d\d:[\d.,]++|[A-Z][a-z]{2} +\d+ [\d:]{8} \S+",
    # A line's number.
    r"[ \t]*+L?\d++(?:[ ]?(?:[\t:|-]|→|│|┃)|(?=  ))",
    # A path, as grep prints it.
    r"(?:[A-Z]:)?(?:[\w-]++ (?=[\w-]+[/\\]))?[\w./~@+\\-]{0,200}?[./][\w@+-]{1,80}?"
    r"(?:-\d+-|:|(?<=\.\w\w\w)-)",
    # A file's name without a dot, or a container's.
    r"[\w/-]{1,100}+(?::\d+:|:(?=  )|[ ]*+\|)|[\w/]{1,100}+-\d+-",
    # A log's `[main]` or `sshd[12]:`, and its level with the logger's name.
    r"[\w.-]{0,60}+\[[^\]\n]{0,100}+\]:?",
    r"(?:[\w.]++ - )?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|stdout|stderr)\b"
    r"(?::[\w.]++:|:|[ ]++[\w.]++(?::| -))?",
    # The commit and author of `git blame`.
    r"[0-9a-f^]{7,40}+ \([^)\n]{0,100}+\)",
    # The mark of a comment, a diff, a quotation or a list.
    r"[ \t]*+(?:#++|//++|;|\*|(?!----)[-+!|$]++|[<>]++(?= )|│)",
)
# Each part consumes one space. What follows the gutter is the line's own indentation.
GUTTER = rf"(?>(?:(?:{'|'.join(_GUTTER_PARTS)})[ ]?){{0,8}})"
# In plain text, an escaped line break becomes a vertical tab, which a quoted value may contain.
BREAK = r"[\n\r\v]"
NEXT_LINE = rf"[ \t]*+{BREAK}++{GUTTER}[ \t]*+"

_COLOUR = r"[\[(][\d;?]{0,40}[A-Za-z]"
_ESCAPE = rf"\\\\{{0,7}}(?:(?:u001[bB]|x1[bB]|033){_COLOUR}|[nrt/]|u[\dA-Fa-f]{{4}})"
_UNESCAPED = {b"n": b"\v", b"r": b"\v", b"t": b"\t", b"/": b"/"}
_LONGEST_LINE = 400


@cache
def compiled(pattern: str) -> re.Pattern[bytes]:
    """Compile at first use, since compiling every rule would slow the start of each command."""
    return re.compile(pattern.encode())


class PlainText:
    """Text with its colour codes removed and its JSON escapes undone, however deeply nested."""

    def __init__(self, printed: bytes) -> None:
        self._printed = printed
        # A pattern with a single possible first character is ten times as fast.
        self._escape = compiled(rf"\x1b{_COLOUR}|{_ESCAPE}" if b"\x1b" in printed else _ESCAPE)
        self.text = self._escape.sub(lambda escape: _meaning(escape[0]), printed)

    def as_printed(self, found: Range) -> Range:
        """Map a range to the original text, splitting no escape and leaving colours outside."""
        starts, ends, shifts = self._escapes
        start, end = found
        return start + shifts[bisect_right(ends, start)], end + shifts[bisect_left(starts, end)]

    @cached_property
    def _escapes(self) -> tuple[list[int], list[int], list[int]]:
        """Return each escape's start and end in the plain text, and the bytes removed so far."""
        starts, ends, shifts = [], [], [0]
        for escape in self._escape.finditer(self._printed):
            starts.append(escape.start() - shifts[-1])
            ends.append(starts[-1] + len(_meaning(escape[0])))
            shifts.append(escape.end() - ends[-1])
        return starts, ends, shifts


@lru_cache(1024)
def _meaning(escape: bytes) -> bytes:
    code = escape.lstrip(b"\\")
    if code.startswith(b"u") and b"[" not in code and b"(" not in code:
        return chr(int(code[1:], 16)).encode(errors="replace")
    return _UNESCAPED.get(code, b"")


def line_before(text: bytes, place: int) -> bytes:
    """Return the line up to `place`, without the prefix that a tool added."""
    line = text[max(place - _LONGEST_LINE, 0) : place]
    line = line[max(map(line.rfind, (b"\n", b"\r", b"\v"))) + 1 :]
    # A file's first line may follow the quote that opens it in JSON.
    gutter = compiled(rf"""(?:.*(?:["']: ?|^\[?)\\*["'](?=[^"']*\Z))?{GUTTER}""").match(line)
    assert gutter
    return line[gutter.end() :]


def ends_line(text: bytes, place: int) -> bool:
    """Return whether nothing follows `place` but a comment or the end of a JSON string."""
    ending = rf"""[ \t]*+(?:{BREAK}|\Z)|[ \t]++[#;]|\\*["'](?:[,}}\]]|\Z)"""
    return bool(compiled(ending).match(text, place))
