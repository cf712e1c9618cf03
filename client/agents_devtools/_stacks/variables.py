"""Read the variables of the running functions, and leave no trace of having done so."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from agents_devtools._stacks.places import is_of_python

_MOST_FRAMES = 60
_OPTIMIZED = 0x1
# Before 3.13, reading a frame's variables changes the dictionary that these gave it.
_SHARE_THE_COPY = frozenset({"locals", "vars", "exec", "eval"})


class Variables(dict[str, Any]):
    """A copy of one function's variables."""


def readable_callers() -> Iterator[FrameType]:
    """The innermost first, without those of the standard library."""
    frame: FrameType | None = sys._getframe()
    count = 0
    while frame is not None and count < _MOST_FRAMES:
        code = frame.f_code
        if code.co_name == "trace_dispatch":  # a debugger owns the variables of the frames beyond
            return
        is_function = code.co_flags & _OPTIMIZED and not is_of_python(code.co_filename)
        if is_function and _SHARE_THE_COPY.isdisjoint(code.co_names):
            count += 1
            yield frame
        frame = frame.f_back


def variables_of(frame: FrameType) -> Variables:
    given = frame.f_locals
    variables = Variables(given)
    # Before 3.13 the frame keeps its copy, and so the values. A further holder may be a debugger.
    if type(given) is dict and sys.getrefcount(given) <= 3:
        given.clear()
    return variables
