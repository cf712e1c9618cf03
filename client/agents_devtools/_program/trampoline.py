"""See a function's calls by replacing its code, which reaches every reference to the function.

The new code has the same name, file, first line, parameters and closure, so `inspect` and pickle
give what they gave before. It calls the old code, unless a replay answers in its place, and takes
itself out of any traceback.
"""

import sys
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from agents_devtools._base.wrappers import (
    COROUTINE,
    GENERATOR_FLAGS,
    VARARGS,
    VARKEYWORDS,
    drop_own_frame,
)

_OBSERVER, _CODE = "\0observer", "\0code"
# It names no global, since its globals are the program's. The inner function brings the closure,
# and is of the same kind as the code that it gets, or Python 3.13 would warn.
_SOURCE = """
def outer({cells}):
    {define} trampoline({parameters}):
        {define} _devtools_run(): return ({cells})
        _devtools_run.__code__ = {code!r}
        _devtools_args, _devtools_kwargs = ({args}), {{{kwargs}}}
        _devtools_seen = {observer!r}
        _devtools_call = _devtools_seen and _devtools_seen.enter(_devtools_args, _devtools_kwargs)
        try:
            if _devtools_call and _devtools_call.served:
                _devtools_run = _devtools_call.in_place_of(_devtools_run, {is_async})
            _devtools_result = {wait} _devtools_run(*_devtools_args, **_devtools_kwargs)
        except:
            _devtools_seen and _devtools_seen.unwind(_devtools_call)
            raise
        _devtools_call and _devtools_call.returned(_devtools_result)
        return _devtools_result
"""


class Call(Protocol):
    """One observed call. No method raises, though the function from `in_place_of` may."""

    @property
    def served(self) -> object:
        """True if the function's body is not to run."""

    def in_place_of(self, body: Callable[..., Any], is_async: bool) -> Callable[..., Any]: ...

    def returned(self, result: object) -> object: ...

    def raised(self, error: BaseException) -> None: ...


class Observer:
    """One function's observer, which is a constant of its trampoline. It must not keep the
    function alive."""

    def __init__(self, function: FunctionType) -> None:
        self.code = function.__code__

    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        """Must not raise."""
        raise NotImplementedError

    def unwind(self, call: Call | None) -> None:
        error: Any = sys.exception()
        drop_own_frame(error)
        if call is not None:
            call.raised(error)

    def __reduce__(self) -> tuple[Any, ...]:
        """Code that is pickled by value then runs unobserved, also where we are not installed."""
        return bool, ()


_made: WeakKeyDictionary[FunctionType, CodeType] = WeakKeyDictionary()  # the trampolines


def can_arm(function: FunctionType) -> bool:
    """A generator's body runs bit by bit, with the program's other work in between."""
    return not function.__code__.co_flags & GENERATOR_FLAGS


def observer_in(code: CodeType) -> Observer | None:
    last = code.co_consts[-1] if code.co_consts else None
    return last if issubclass(type(last), Observer) else None


def own_code(function: FunctionType) -> CodeType:
    return _behind(function.__code__)


def arm(function: FunctionType, kind: type[Observer]) -> Any:
    """Returns its observer, which is the same each time, as long as its code is."""
    if (observer := observer_in(code := function.__code__)) is not None:
        return observer
    if (made := _made.get(function)) is None or made.co_consts[-1].code is not code:
        template, observer = _template_for(code), kind(function)
        given = {_OBSERVER: observer, _CODE: code}
        constants = [given.get(one, one) if type(one) is str else one for one in template.co_consts]
        made = _made[function] = template.replace(co_consts=(*constants, observer))
    function.__code__ = made
    return made.co_consts[-1]


def disarm(function: FunctionType) -> None:
    """Code that the program has put there meanwhile, as a reloader does, stays."""
    function.__code__ = own_code(function)


def install(_integration: object, cloudpickle: ModuleType) -> None:
    """Caches key on cloudpickle's output, so it must not depend on whether a function is armed."""
    table: dict[type, Callable[..., Any]] = cloudpickle.Pickler._dispatch_table
    reduce = table[CodeType]
    table[CodeType] = lambda code: reduce(_behind(code))


def _behind(code: CodeType) -> CodeType:
    return code if (observer := observer_in(code)) is None else observer.code


def _template_for(code: CodeType) -> CodeType:
    flags = code.co_flags & (VARARGS | VARKEYWORDS | COROUTINE)
    named = code.co_argcount + code.co_kwonlyargcount
    count = named + bool(flags & VARARGS) + bool(flags & VARKEYWORDS)
    keywords = code.co_varnames[code.co_argcount : named]
    shape = _compiled(code.co_argcount, keywords, flags, len(code.co_freevars))
    return shape.replace(
        co_posonlyargcount=code.co_posonlyargcount,
        co_varnames=code.co_varnames[:count] + shape.co_varnames[count:],
        co_freevars=code.co_freevars,
        co_names=shape.co_names + code.co_names,  # from which cloudpickle knows what to import
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_filename=code.co_filename,
        co_firstlineno=code.co_firstlineno,
    )


@lru_cache(256)
def _compiled(positional: int, keywords: tuple[str, ...], flags: int, cells: int) -> CodeType:
    args = [f"a{number}" for number in range(positional)] + ["*rest"] * bool(flags & VARARGS)
    only = [f"k{number}" for number in range(len(keywords))]
    more = ["**more"] * bool(flags & VARKEYWORDS)
    star = ["*"] * bool(only and not flags & VARARGS)
    source = _SOURCE.format(
        define="async def" if flags & COROUTINE else "def",
        wait="await" if flags & COROUTINE else "",
        is_async=bool(flags & COROUTINE),
        cells="".join(f"c{number:05}, " for number in range(cells)),  # a closure is sorted by name
        parameters=", ".join(args + star + only + more),
        args="".join(f"{one}, " for one in args),
        kwargs=", ".join([f"{name!r}: {one}" for name, one in zip(keywords, only)] + more),  # noqa: B905
        observer=_OBSERVER,
        code=_CODE,
    )
    code = _inner(_inner(compile(source, __file__, "exec", dont_inherit=True)))
    return code.replace(co_linetable=_on_first_line(len(code.co_code) // 2))


def _inner(code: CodeType) -> CodeType:
    return next(one for one in code.co_consts if type(one) is CodeType)


def _on_first_line(units: int) -> bytes:
    """A line table with no other line, or coverage would count lines that never ran."""
    whole, rest = divmod(units, 8)
    return b"\xef\x00" * whole + (bytes([0xE7 + rest, 0]) if rest else b"")
