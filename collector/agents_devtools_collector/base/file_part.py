"""Read some of a file's bytes as a file of their own."""

import io
from collections.abc import Callable
from typing import BinaryIO

_BLOCK_BYTES = 64 * 1024


def part(read: Callable[[int, int], bytes], start: int, end: int) -> BinaryIO:
    """`read` takes an offset and a length. The result's `tell` returns such offsets."""
    return io.BufferedReader(_Slice(read, start, end))


def whole_lines(file: BinaryIO, start: int, end: int) -> BinaryIO | None:
    """The bytes from `start` to the last line break before `end`. None if there is no such line."""

    def read(offset: int, length: int) -> bytes:
        file.seek(start + offset)
        return file.read(length)

    size = end - start
    while size > 0:
        block = max(size - _BLOCK_BYTES, 0)
        if (last := read(block, size - block).rfind(b"\n")) >= 0:
            return part(read, 0, block + last + 1)
        size = block
    return None


class _Slice(io.RawIOBase):
    def __init__(self, read: Callable[[int, int], bytes], start: int, end: int) -> None:
        self._read = read
        self._offset, self._end = start, end

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._offset

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        chunk = self._read(self._offset, min(len(buffer), self._end - self._offset))
        buffer[: len(chunk)] = chunk
        self._offset += len(chunk)
        return len(chunk)
