"""Write a traceback as data, and make one that prints the same. A loop may send it to the model."""

import linecache
import sys
from itertools import islice
from types import FunctionType, TracebackType
from typing import Any
from zlib import crc32

from agents_devtools._values.walk import stored_attributes

_MOST_FRAMES = 50


def as_data(entry: TracebackType | None) -> list[list[Any]]:
    """For each frame: its module, its function, a checksum of its line, and the place in it."""
    frames: list[list[Any]] = []
    while entry is not None and len(frames) < _MOST_FRAMES:
        code, module = entry.tb_frame.f_code, entry.tb_frame.f_globals.get("__name__")
        line, *place = next(islice(code.co_positions(), max(entry.tb_lasti, 0) // 2, None))
        if type(module) is str and line is not None:
            frames.append([module, code.co_name, _checksum(code.co_filename, line), line, *place])
        entry = entry.tb_next
    return frames


def rebuilt(frames: list[list[Any]]) -> TracebackType | None:
    """A frame is left out if its module is not loaded, or its line has changed."""
    entry = None
    for module, name, checksum, line, end_line, start, end in reversed(frames[:_MOST_FRAMES]):
        file = stored_attributes(sys.modules.get(module)).get("__file__")
        if type(file) is str and _checksum(file, line) == checksum:
            columns = (0, 0) if start is None or end is None else (start + 1, end + 1)
            place = b"".join(map(_varint, (0, (end_line or line) - line, *columns)))
            code = _own_frame.__code__.replace(
                co_filename=file,
                co_name=name,
                co_firstlineno=line,
                co_linetable=(b"\xf0" + place) * (len(_own_frame.__code__.co_code) // 2),
            )
            frame = FunctionType(code, {"__name__": module})(sys._getframe)
            entry = TracebackType(entry, frame, 0, line)
    return entry


def _own_frame(get: Any) -> Any:
    return get()


def _checksum(file: str, line: int) -> int:
    return crc32(linecache.getline(file, line).encode(errors="replace"))


def _varint(number: int) -> bytes:
    """Encode a number as a code object's line table does."""
    number = max(number, 0)
    return bytes([number]) if number < 64 else bytes([64 | number & 63]) + _varint(number >> 6)
