"""The shallow, capped copy of an agent's state, in the TypeScript client's form."""

from itertools import islice
from typing import Any

from agents_devtools._values.encoding import freeze, text
from agents_devtools._values.walk import CUT, stored_attributes

_KEYS = 50
_CHARACTERS = 200
_BYTES = 8_000
_CONTAINERS: dict[Any, str] = {list: "array", tuple: "array", set: "set", frozenset: "set"}


def snapshot(state: Any) -> Any:
    """Summarise `state` one level deep."""
    if issubclass(type(state), dict):
        fields = state
    elif not (fields := _public_attributes(state)):
        return _summary(state)
    shallow = {
        text(key, _CHARACTERS): _summary(value)
        for key, value in list(islice(dict.items(fields), _KEYS))
    }
    if (more := dict.__len__(fields) - _KEYS) > 0:
        shallow["…"] = f"{more} more keys"
    if len(freeze(shallow)) > _BYTES:
        return {"[truncated]": True, "keys": list(shallow)}
    return shallow


def _public_attributes(state: Any) -> dict[str, Any]:
    stored = list(stored_attributes(state).items())
    return {name: value for name, value in stored if not name.startswith("_")}


def _summary(value: Any) -> Any:
    kind = type(value)
    if issubclass(kind, str):
        whole = str.__str__(value)
        return whole if len(whole) <= _CHARACTERS else whole[:_CHARACTERS] + CUT
    if value is None or issubclass(kind, int | float):
        return value
    for base, label in _CONTAINERS.items():
        if issubclass(kind, base):
            return f"[{label}({base.__len__(value)})]"
    return "[object]"
