"""Server-sent events, framed as the HTML standard says, from chunks of any size."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agents_devtools_protocol import limits

BARE = "(bare)"
_LINE_END = re.compile(r"\r\n|\n|\r")


class Frame(NamedTuple):
    line: int
    event: str
    data: str
    id: str = ""  # the last id that the stream gave, in this frame or an earlier one
    is_cut: bool = False


class FrameDecoder:
    def __init__(self, first_line: int = 1, last_id: str = "", keeps_errors: bool = False) -> None:
        """Some model servers break the standard to report an error: with a line `error:`, or
        with bare JSON. `keeps_errors` makes frames of those."""
        self._keeps_errors = keeps_errors
        self.last_id = last_id
        self._line = first_line
        self._parts: list[str] = []
        self._size = 0
        self._is_cut = False
        self._may_skip = ""  # the LF of a CRLF that was split between two chunks
        self._event = ""
        self._data: list[str] = []
        self._data_line = 0

    def feed(self, text: str) -> Iterator[Frame]:
        *blocks, rest = [text] if self._may_skip or "\r" in text else text.split("\n\n")
        for block in blocks:
            # Nearly every frame is one line of data, perhaps after a line with its name.
            named, line_end, data = block.rpartition("\n")
            is_usual = data[:6] == "data: " and (
                not line_end or (named[:7] == "event: " and "\n" not in named)
            )
            is_begun = self._parts or self._data or self._event
            if is_begun or not is_usual or len(block) >= limits.BODY_BYTES:
                yield from self._lines(f"{block}\n\n")
            else:
                self._line += 2 + len(line_end)
                yield Frame(self._line - 2, named[7:], data[6:], self.last_id)
        if rest:
            yield from self._lines(rest)

    def _lines(self, text: str) -> Iterator[Frame]:
        *ended, rest = _LINE_END.split(text.removeprefix(self._may_skip))
        self._may_skip = "\n" if text.endswith("\r") else ""
        for part in ended:
            self._keep(part)
            yield from self._end_line()
        if rest:
            self._keep(rest)

    def finish(self) -> Iterator[Frame]:
        """The standard drops a last frame that lacks its blank line. AG-UI's client reads it."""
        yield from self._end_line()
        yield from self._end_line()

    def _keep(self, part: str) -> None:
        if self._size < limits.BODY_BYTES:
            self._parts.append(part)
            self._size += len(part) + 1
        elif part:
            self._is_cut = True
            self._parts = self._parts or [":"]  # so that a dropped line is not read as a blank one

    def _end_line(self) -> Iterator[Frame]:
        line, self._parts = "".join(self._parts), []
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        self._data_line = self._data_line if self._data else self._line
        if not line:
            if self._data:
                data = "\n".join(self._data)
                yield Frame(self._data_line, self._event, data, self.last_id, self._is_cut)
            self._event, self._data = "", []
        elif name == "data":
            self._data.append(value)
        elif name == "event":
            self._event = value
        elif self._keeps_errors and (name == "error" or name[:1] == "{" or self._event == BARE):
            self._event = "error" if name == "error" else BARE
            self._data.append(value if name == "error" else line)
        elif name == "id" and "\0" not in value:
            self.last_id = value
        if not self._data:  # so that keep-alive comments do not count towards the limit
            self._size, self._is_cut = 0, False
        self._line += 1
