"""Find the JSON objects in a text: one a line, pretty-printed, joined, or in an array."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import end_of_value

# Skipped between objects: the brackets and commas of an enclosing array, and the byte order mark
# of a file that was joined to another.
_BETWEEN = re.compile(r"(?>[\s,\]\ufeff\x1e]|\[(?=\s*(?:[{\]]|\Z)))*+")
# A program printed text with no line break, and its exporter then began a span on that line.
_BEGINS_AFTER_TEXT = re.compile(r'[^"{]+\{\r?').fullmatch
# Only where a value ends matters here, so numbers are not converted and strings are not checked.
_scan = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode


class Found(NamedTuple):
    """An object's text, or else a line and the `fault` that kept it from being one."""

    line: int
    text: str
    fault: str | None = None


class Lines:
    """The lines of a text, counted, with a way to put some back."""

    def __init__(self, stream: TextIO) -> None:
        self.number = 0
        self._stream = stream
        self._returned: deque[str] = deque()

    def take(self) -> str:
        """The next line, or "" at the end. A line past the limit is cut short."""
        self.number += 1
        if self._returned:
            return self._returned.popleft()
        line = rest = self._stream.readline(limits.DOCUMENT_BYTES)
        while len(rest) == limits.DOCUMENT_BYTES and not rest.endswith("\n"):
            rest = self._stream.readline(limits.DOCUMENT_BYTES)
        if not line:
            self.number -= 1
        return line

    def take_block(self, size: int) -> str:
        """About `size` characters of whole lines. It is "" until put-back lines are taken."""
        if self._returned or not (block := self._stream.read(size)):
            return ""
        self.number += block.count("\n")
        if block.endswith("\n"):
            return block
        rest = self.take()
        self.number += not rest
        return block + rest

    def put_back(self, text: str) -> None:
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        self.number -= len(lines)
        self._returned.extendleft(reversed(lines))


def objects_from(line: str, lines: Lines) -> Iterator[Found]:
    """Yield the objects that begin on `line`, taking more lines for one that goes on."""
    number = lines.number
    text, start = line, 0
    while (start := _skip_between(text, start)) < len(text):
        fault = "not a JSON object"
        if text[start] == "{":
            try:
                end = _find_end(text, start)
            except json.JSONDecodeError as error:
                ran_out = error.pos >= len(text.rstrip())
                if ran_out and (more := _take_more(lines, len(text) - start)):
                    text, start = text[start:] + more, 0
                    continue
                fault = _fault(error, ran_out, len(text) - start)
            else:
                yield Found(number, text[start:end])
                if lines.number > number:
                    lines.put_back(text[end:])
                    return
                start = end
                continue
        rest_of_line, _, later = text[start:].partition("\n")
        yield Found(number, rest_of_line, fault)
        lines.put_back("{\n" * bool(_BEGINS_AFTER_TEXT(rest_of_line)) + later)
        return


def _find_end(text: str, start: int) -> int:
    try:
        return _scan(text, start)[1]
    except RecursionError:
        return end_of_value(text, start)


def _skip_between(text: str, start: int) -> int:
    match = _BETWEEN.match(text, start)
    return match.end() if match else start


def _take_more(lines: Lines, have: int) -> str:
    """Take enough lines to double the text, so that parsing it again stays linear in all."""
    taken: list[str] = []
    size = 0
    while size < have < limits.DOCUMENT_BYTES and (line := lines.take()):
        taken.append(line)
        size += len(line)
    return "".join(taken)


def _fault(error: json.JSONDecodeError, ran_out: bool, size: int) -> str:
    if size >= limits.DOCUMENT_BYTES:
        return f"over the limit of {limits.DOCUMENT_BYTES // limits.MIB} MiB for one JSON value"
    if ran_out or error.msg.startswith("Unterminated"):
        return "the JSON is cut short"
    return f"invalid JSON: {error.msg.removesuffix(' at').lower()}"
