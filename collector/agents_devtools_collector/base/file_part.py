"""Read some of a file's bytes as a file of their own."""

import io
from typing import BinaryIO

_BLOCK_BYTES = 64 * 1024


def whole_lines(file: BinaryIO, start: int, end: int) -> BinaryIO | None:
    """The bytes from `start` to the last line break before `end`. None if there is no such line."""
    while end > start:
        file.seek(block := max(end - _BLOCK_BYTES, start))
        if (last := file.read(end - block).rfind(b"\n")) >= 0:
            file.seek(start)
            return io.BufferedReader(_Limited(file, block + last + 1 - start))
        end = block
    return None


class _Limited(io.RawIOBase):
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size, self._done = file, size, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._done

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        chunk = self._file.read(min(len(buffer), self._size - self._done))
        buffer[: len(chunk)] = chunk
        self._done += len(chunk)
        return len(chunk)
