"""Read the frames of other threads and of parked coroutines, with no harm to them.

Only a frame's code and line are read, and no frame is kept, since it would keep its variables.
"""

import gc
import sys
from collections.abc import Callable
from functools import partial
from itertools import accumulate, chain, compress, islice, repeat, takewhile, tee
from operator import attrgetter, call
from types import AsyncGeneratorType, CodeType, CoroutineType, FrameType, GeneratorType
from typing import Any

from agents_devtools._stacks.places import StackEntry

_DEEPEST = 400
_FRAME_OF = {CoroutineType: "cr_frame", GeneratorType: "gi_frame", AsyncGeneratorType: "ag_frame"}
# These sit between a coroutine and the one that it awaits, and only `gc` can see through them.
_GO_BETWEENS = (
    "async_generator_asend", "async_generator_athrow", "coroutine_wrapper", "anext_awaitable",
)  # fmt: skip

_place = attrgetter("f_code", "f_lineno")


def can_be_read() -> bool:
    """Without the GIL, a frame may be gone while it is read."""
    return bool(getattr(sys, "_is_gil_enabled", lambda: True)())


def tops_of_threads() -> dict[int, FrameType]:
    return _undisturbed(sys._current_frames)  # type: ignore[no-any-return]


def beneath(top: FrameType | None) -> list[StackEntry]:
    """The stack that ends at `top`."""
    callers = takewhile(bool, accumulate(repeat("f_back"), getattr, initial=top))
    return _undisturbed(list, map(_place, islice(callers, _DEEPEST)))[::-1]  # type: ignore[no-any-return]


def instructions_from(frame: FrameType | None) -> list[tuple[CodeType, int]]:
    """The code and instruction of each frame of the running thread, the innermost first."""
    stack = []
    while frame is not None:
        stack.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return stack


def of_greenlet(greenlet: Any) -> list[StackEntry]:
    """Empty while it runs, and when it has ended."""
    return beneath(_undisturbed(getattr, greenlet, "gr_frame"))


def of_coroutine(root: Any) -> list[StackEntry] | None:
    """The stack of a coroutine and all that it awaits. None if it is running on a thread."""
    if type(root) is not CoroutineType:
        return []
    parts: list[Any] = []
    part: Any = root
    while part is not None and len(parts) < _DEEPEST:
        if (kind := type(part)) in _FRAME_OF:
            parts.append(part)
        # Asking a running frame what it awaits can crash Python 3.11. No call comes between the
        # check and the read, so no other thread can run in between.
        if kind is CoroutineType:
            part = None if root.cr_running else part.cr_await
        elif kind is AsyncGeneratorType:
            part = None if root.cr_running else part.ag_await
        elif kind is GeneratorType:
            part = None if root.cr_running else part.gi_yieldfrom
        else:
            part = next(iter(gc.get_referents(part)), None) if _is_go_between(kind) else None
    frames = filter(None, map(getattr, parts, [_FRAME_OF[type(one)] for one in parts]))
    stack: list[StackEntry] = _undisturbed(list, map(_place, frames))
    return None if root.cr_running else stack


def _is_go_between(kind: type) -> bool:
    return type(kind) is type and kind.__name__ in _GO_BETWEENS


def _undisturbed(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a C function without letting another thread run meanwhile.

    In Python 3.11, creating a frame object can start the garbage collector, which may let the
    frame's thread run and corrupt memory. So the collector is disabled for the call. All the steps
    run inside one `list` call, so the program never sees it disabled.
    """
    if sys.version_info >= (3, 12):
        return function(*arguments)
    before, after = tee(map(call, [gc.isenabled]))
    steps: Any = gc.disable, partial(function, *arguments), gc.enable
    try:
        results: list[Any] = list(map(call, compress(steps, chain(before, [True], after))))
    finally:
        if next(after, False):  # an audit hook raised before `gc.enable` ran
            gc.enable()
    return results[len(results) // 2]
