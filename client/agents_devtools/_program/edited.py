"""Put the arguments that a user has edited into a call of a tool's function."""

import inspect
from collections.abc import Iterator
from typing import Any

from msgspec import DecodeError, convert, json

from agents_devtools._base.wrappers import Function

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_PLAIN = (str, int, float, bool, list, dict, type(None))


def can_edit(function: Function, given: Arguments, shown: object) -> bool:
    try:
        return isinstance(shown, dict) and bool(edited(function, given, shown, {}))
    except Exception:
        return False


def edited(
    function: Function, given: Arguments, shown: dict[str, Any], changed: dict[str, Any]
) -> Arguments:
    """`shown` is what the user saw. A framework passes it on by name, or in one dict or JSON text.

    Raises LookupError if it is in none of those.
    """
    call = inspect.signature(function).bind_partial(*given[0], **given[1])
    kinds = {one.kind: name for name, one in call.signature.parameters.items()}
    values, more = call.arguments, kinds.get(inspect.Parameter.VAR_KEYWORD, "")
    named = dict(values.get(more, ()))
    whole = next(_holders(values, more, shown), None)
    if shown.keys() <= values.keys() | named.keys() and (shown or whole is None):
        for name, value in changed.items():
            table = values if name in call.signature.parameters else named
            table[name] = _like(table.get(name), value)
        return call.args, call.kwargs | named
    if whole is None:
        raise LookupError("The arguments are not found in the call")
    if isinstance(old := values[whole], str):
        values[whole] = json.encode(json.decode(old or "{}") | changed).decode()
    else:
        values[whole] = old | {name: _like(old.get(name), one) for name, one in changed.items()}
    return call.args, call.kwargs


def _holders(values: dict[str, Any], more: str, shown: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        try:
            inner = json.decode(value) if type(value) is str and value.startswith("{") else value
        except DecodeError:
            continue
        if name != more and type(inner) is dict and shown.keys() <= inner.keys():
            yield name


def _like(old: Any, new: Any) -> Any:
    """The program may have made an enum, a date or a model of what the model wrote."""
    kind: Any = type(old)
    if kind in _PLAIN:
        return new
    return kind.model_validate(new) if hasattr(kind, "model_validate") else convert(new, kind)
