"""Get at a file's text, whatever its encoding, and inside gzip or an HTML report."""

import gzip
import io
import json
import zlib
from typing import BinaryIO, TextIO, cast

from agents_devtools_collector.sources import report
from agents_devtools_protocol import limits

_GZIP = b"\x1f\x8b"


def as_text(stream: BinaryIO, damage: list[str]) -> TextIO:
    """If the text ends early, the cause is added to `damage`. `stream` is left open."""
    raw = _UntilDamaged(cast("io.BufferedIOBase", stream), damage)
    buffered = io.BufferedReader(raw, limits.MIB)
    if buffered.peek(2).startswith(_GZIP):
        return as_text(cast("BinaryIO", gzip.GzipFile(fileobj=buffered)), damage)
    head = buffered.peek(128)[:128]
    text = io.TextIOWrapper(buffered, json.detect_encoding(head), errors="replace")
    if not head.decode(text.encoding, "replace").lstrip().lower().startswith("<!doctype html"):
        return text
    if (packed := report.extracted(text)) is None:
        damage.append("it is an HTML page, and not one of our reports")
        return io.StringIO()
    return as_text(packed, damage)


class _UntilDamaged(io.RawIOBase):
    """Reads a piece at a time, so that a gzip file that is cut short gives all that it holds."""

    def __init__(self, stream: io.BufferedIOBase, damage: list[str]) -> None:
        self._stream = stream
        self._damage = damage
        self._is_broken = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        try:
            return 0 if self._is_broken else self._stream.readinto1(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self._damage.append(f"the gzip data is damaged or cut short: {error}")
            self._is_broken = True
            return 0
