"""Read an exception: its status, its stack, its causes, and the span that it came from."""

from collections.abc import Callable, Iterator
from types import CodeType, TracebackType
from typing import Any, Literal

from agents_devtools._base.wrappers import GENERATOR_FLAGS
from agents_devtools._stacks.places import is_ours, written
from agents_devtools._tracing.facts import Facts
from agents_devtools._values.walk import class_name

_MOST_CAUSES, _FAILURES_REMEMBERED = 16, 1_000


def outcome_of(error: BaseException) -> Literal["ok", "cancelled", "error"]:
    """The status of work that `error` has ended."""
    if isinstance(error, SystemExit):
        return "ok" if error.code in (None, 0) else "error"
    # By name, which covers asyncio, concurrent.futures and Trio without importing them.
    if class_name(type(error)) in ("CancelledError", "Cancelled"):
        return "cancelled"
    return "cancelled" if isinstance(error, GeneratorExit | KeyboardInterrupt) else "error"


def stack_of(error: BaseException, with_text: bool) -> dict[str, Any]:
    """The exception's `stack`, and the user's lines in it as `source`."""
    frames = [(entry.tb_frame.f_code, entry.tb_lineno) for entry in _entries(error)]
    stack, source = written(frames, with_text)
    return {"stack": stack, "source": source}


def causes_of(
    error: BaseException, describe: Callable[[BaseException], str], with_text: bool
) -> list[Any]:
    """What a traceback would print beside `error`, the nearest first."""
    linked = _linked(error, lambda one: not one.__suppress_context__)
    return [
        {"relation": how, "error": describe(one)} | stack_of(one, with_text) for how, one in linked
    ]


def origin_of(error: BaseException, span: Facts) -> Facts:
    """The deepest span, this one or one below it, that `error` or an exception it wraps came from.

    The root of the tree remembers the path and the origin of each exception, by its id.
    """
    root = _with_ancestors(span)[-1]
    root._failures = failures = getattr(root, "_failures", {})
    origin = span
    for one in (error, *(wrapped for _, wrapped in _linked(error, _wraps_its_context))):
        if id(one) in failures:
            path, earlier = failures[id(one)]
            if _path_of(one)[: len(path)] == path and span in _with_ancestors(earlier):
                origin = earlier
                break
    if len(failures) >= _FAILURES_REMEMBERED:
        failures.pop(next(iter(failures)), None)
    failures[id(error)] = _path_of(error), origin
    if root is span:
        failures.clear()
    return origin


def _with_ancestors(span: Facts | None) -> list[Facts]:
    found = []
    while span is not None:
        found.append(span)
        span = span._outer
    return found


def _path_of(error: BaseException) -> list[tuple[int, int]]:
    """The bytecode positions that the exception has passed, from the `raise` outwards.

    With its id, this identifies an exception without keeping it, and its frames, alive.
    """
    entries = [one for one in _entries(error) if not is_ours(one.tb_frame.f_code.co_filename)]
    if entries[1:] and entries[0].tb_frame.f_code.co_flags & GENERATOR_FLAGS:
        del entries[0]  # `@contextmanager` removes this entry again later
    return [(id(entry.tb_frame.f_code), entry.tb_lasti) for entry in reversed(entries)]


def stack_at(error: BaseException) -> list[tuple[CodeType, int]]:
    """The code and instruction of each frame that it has left, the outermost first."""
    return [(entry.tb_frame.f_code, entry.tb_lasti) for entry in _entries(error)]


def _entries(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _linked(
    error: BaseException, follows_context: Callable[[BaseException], bool]
) -> Iterator[tuple[str, BaseException]]:
    seen = [error]
    for one in seen:
        members = one.exceptions[:_MOST_CAUSES] if isinstance(one, BaseExceptionGroup) else ()
        links: list[tuple[str, BaseException]] = [("member", member) for member in members]
        if one.__cause__ is not None:
            links.append(("cause", one.__cause__))
        elif one.__context__ is not None and follows_context(one):
            links.append(("context", one.__context__))
        for relation, other in links:
            if len(seen) <= _MOST_CAUSES and not any(other is earlier for earlier in seen):
                seen.append(other)
                yield relation, other


def _wraps_its_context(error: BaseException) -> bool:
    """True if a handler wrapped the failure with `raise Other(...)`, and did not itself crash."""
    from opcode import opmap

    context: Any = error.__context__
    if outcome_of(context) == "cancelled":
        return outcome_of(error) == "cancelled" or "Timeout" in class_name(type(error))
    if not (entries := _entries(error)) or context.__traceback__ is None:
        return False
    frame, instruction = entries[-1].tb_frame, entries[-1].tb_lasti
    is_raise = frame.f_code.co_code[instruction] == opmap["RAISE_VARARGS"]
    return is_raise and frame is context.__traceback__.tb_frame
