"""Compare the arguments that a model wrote with a function's parameters, and with a call of it."""

from collections.abc import Collection
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

from agents_devtools._base.wrappers import VARARGS, VARKEYWORDS

_SCALARS = (str, int, float, bool)
_FROM_THE_PROGRAM = ("self", "cls", "ctx", "context")
# A lone parameter with such a name takes all the arguments as one value.
_TAKES_THEM_ALL = frozenset({
    "args", "arguments", "params", "parameters", "kwargs", "input", "inputs", "tool_input", "data",
    "payload", "request", "call", "a", "d", "p", "x", "_",
})  # fmt: skip


def defaults_of(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    names = reversed(code.co_varnames[: code.co_argcount])
    given = zip(names, reversed(function.__defaults__ or ()), strict=False)
    return dict(given) | (function.__kwdefaults__ or {})


def passed(
    code: CodeType, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """A call's arguments by name. Defaults are left out, since one may be a key."""
    given = dict(zip(code.co_varnames[: code.co_argcount], args, strict=False)) | kwargs
    if args[code.co_argcount :]:
        given["*args"] = args[code.co_argcount :]
    given.pop("self", None)
    given.pop("cls", None)
    if function.__defaults__ or function.__kwdefaults__:
        for name, default in defaults_of(function).items():
            if name in given and given[name] is default:
                del given[name]
    return given


def fit(asked: object, given: dict[str, Any]) -> bool:
    """Whether the call has a name or a value that the model wrote, and contradicts none."""
    if type(asked) is not dict:
        return False
    if not asked:
        return all(name in _FROM_THE_PROGRAM or name in _TAKES_THEM_ALL for name in given)
    is_related = False
    for table in (given, *(one for one in given.values() if type(one) is dict)):
        plain = [one for one in islice(table.values(), 50) if type(one) in _SCALARS]
        for name, value in asked.items():
            other = table.get(name)
            if type(value) in _SCALARS and type(other) is type(value) and other != value:
                return False
            is_related = is_related or name in table or value in plain
    return is_related


def misfit(code: CodeType, optional: Collection[str], asked: object) -> str | None:
    """Why the function cannot be called with what the model wrote, if it cannot."""
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    names = tuple([one for one in names if one not in _FROM_THE_PROGRAM])
    takes_them_all = len(names) == 1 and names[0] in _TAKES_THEM_ALL
    if type(asked) is not dict or code.co_flags & VARARGS or takes_them_all:
        return None
    unknown = [] if code.co_flags & VARKEYWORDS else [one for one in asked if one not in names]
    missing = [one for one in names if one not in asked and one not in optional]
    faults = [f"it takes no {one!r}" for one in unknown] + [
        f"{one!r} is missing" for one in missing
    ]
    return f"The arguments do not fit {code.co_name}(): {', '.join(faults[:5])}" if faults else None
