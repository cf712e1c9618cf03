"""Embed a recording in an HTML report, gzipped and in base64, and extract it again."""

import base64
import io
from collections.abc import Iterator
from typing import BinaryIO, TextIO

_START = '<template id="agents-devtools-recording">'
_BYTES_A_LINE = 3 * 1024


def embedded(packed: BinaryIO) -> Iterator[bytes]:
    """Yield the HTML that holds a gzipped recording."""
    yield f"{_START}\n".encode()
    while chunk := packed.read(_BYTES_A_LINE):
        yield base64.b64encode(chunk) + b"\n"
    yield b"</template>\n"


def extracted(page: TextIO) -> BinaryIO | None:
    """Return the gzipped recording up to any damage, or None if the page holds none."""
    # The report escapes every `<` in users' text, so no such text can imitate the opening tag.
    if not any(line.strip() == _START for line in page):
        return None
    return io.BufferedReader(_Decoded(page))


class _Decoded(io.RawIOBase):
    """Reads a line at a time, since a recording may be larger than memory."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._rest = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        while not self._rest:
            try:
                self._rest = base64.b64decode(next(self._lines).strip(), validate=True)
            except (StopIteration, ValueError):  # the closing tag, or damage that gzip will report
                self._lines = iter(())
                return 0
        given, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)
