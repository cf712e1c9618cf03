"""Server-sent events, framed as the HTML standard says, from pieces of any size."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agents_devtools_protocol import limits

_LINE_END = re.compile(r"\r\n|\n|\r")


class Frame(NamedTuple):
    line: int
    event: str
    data: str


class FrameDecoder:
    def __init__(self, first_line: int = 1) -> None:
        self._line = first_line
        self._pieces: list[str] = []
        self._size = 0
        self._may_skip = "\ufeff"  # a byte order mark at first; later, the LF of a split CRLF
        self._event = ""
        self._data: list[str] = []
        self._data_line = 0

    def feed(self, text: str) -> Iterator[Frame]:
        if not text:
            return
        *ended, rest = _LINE_END.split(text.removeprefix(self._may_skip))
        self._may_skip = "\n" if text.endswith("\r") else ""
        for piece in ended:
            self._keep(piece)
            yield from self._end_line()
        self._keep(rest)

    def finish(self) -> Iterator[Frame]:
        """A complete last frame may lack its blank line."""
        yield from self._end_line()
        yield from self._end_line()

    def _keep(self, piece: str) -> None:
        # Past the limit a frame is cut short, and is then reported as undecodable.
        if self._size < limits.BODY_BYTES:
            self._pieces.append(piece)
            self._size += len(piece) + 1
        elif piece and not self._pieces:
            self._pieces.append(":")

    def _end_line(self) -> Iterator[Frame]:
        line, self._pieces = "".join(self._pieces), []
        name, _, value = line.partition(":")
        if not line:
            if self._data:
                yield Frame(self._data_line, self._event, "\n".join(self._data))
            self._event, self._data, self._size = "", [], 0
        elif name == "data":
            self._data_line = self._data_line if self._data else self._line
            self._data.append(value.removeprefix(" "))
        elif name == "event":
            self._event = value.removeprefix(" ")
        elif not self._data:
            self._size = 0  # comments that keep a connection alive never add up
        self._line += 1
