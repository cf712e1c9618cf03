"""Turn any value into JSON, at the call, in bounded time, without running the value's code.

Types are checked with `type()` and read through the built-in base class, because `isinstance`,
iteration and `repr` can all be overridden to block, emit or consume a stream.
"""

from collections import deque
from collections.abc import Iterable
from enum import Enum
from itertools import islice
from math import isfinite
from types import GetSetDescriptorType, MemberDescriptorType, SimpleNamespace
from typing import Any

from msgspec import Raw, Struct, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.wire import keys

CUT = "…(truncated)"

_encode = json.Encoder().encode
_SHORT_TEXT = 10_000
_FEW_KEYS = 64
_PLAIN_CHARACTERS = limits.EVENT_BYTES // 8  # one can take six bytes
_LEVELS = range(limits.VALUE_DEPTH)
_LONGEST_INTEGER_BITS = 2_000  # Python may refuse to print more than 640 digits
_SEQUENCES: tuple[Any, ...] = (list, tuple, set, frozenset, deque)
_PRINTABLE_MODULES = frozenset({"decimal", "uuid", "fractions", "ipaddress", "pathlib"})
_DATE_TYPES = frozenset({"date", "datetime", "time"})
_FIELD_LISTS = ("__dataclass_fields__", "__pydantic_fields__", "_fields")

# Keys that model calls were using when they failed: a server's refusal may quote them.
known_keys: deque[str] = deque(maxlen=32)

_mro = type.__dict__["__mro__"].__get__
_namespace = type.__dict__["__dict__"].__get__
class_name = type.__dict__["__name__"].__get__


def freeze(value: Any) -> Raw:
    """Encode `value` as strict JSON that fits in one event. Never raises."""
    try:
        if _is_flat(value) or _is_plain(value):
            return Raw(_encode(value))
    except Exception:  # a lone surrogate or a huge integer, which the walk mends
        pass
    try:
        encoded = _encode(_Walk(limits.VALUE_CHARACTERS).copy(value, 0))
        if len(encoded) > limits.EVENT_BYTES * 3 // 4:
            # One character can take six bytes.
            encoded = _encode(_Walk(limits.EVENT_BYTES // 8).copy(value, 0))
        return Raw(encoded)
    except Exception:  # out of stack or memory
        return Raw(b'"<unreadable>"')


def freeze_keywords(given: dict[str, Any]) -> Raw:
    """The same for a call's keyword arguments, whose names are known to be text."""
    try:
        if len(given) <= _FEW_KEYS and _are_scalars(given.values()):
            encoded = _encode(given)
            if len(encoded) <= _PLAIN_CHARACTERS:
                return Raw(encoded)
    except Exception:
        pass
    return freeze(given)


def text(value: Any, longest: int = 1_000) -> str:
    """Make a name or message of any value. Never raises."""
    if type(value) is str and len(value) <= longest and value.isascii():
        return value
    try:
        copied = _Walk(longest).copy(value, 0)
        return copied if type(copied) is str else _encode(copied).decode()[:longest]
    except Exception:
        return "<unreadable>"


def describe(error: BaseException) -> str:
    """Name an exception as a traceback would: the one place where a value's `__str__` runs."""
    name: str = class_name(type(error))
    try:
        message = without_keys(text(str(error), _SHORT_TEXT))
    except Exception:
        return name
    return f"{name}: {message}" if message else name


def without_keys(message: str) -> str:
    return keys.without(tuple(known_keys), message)


def _is_flat(value: Any) -> bool:
    if type(value) is not dict:
        return type(value) is int or (type(value) is str and len(value) <= _SHORT_TEXT)
    if len(value) > _FEW_KEYS:
        return False
    for key in value:
        if type(key) is not str or len(key) > _SHORT_TEXT:
            return False
    return _are_scalars(value.values())


def _are_scalars(items: Iterable[Any]) -> bool:
    for item in items:
        kind = type(item)
        if kind is str:
            if len(item) > _SHORT_TEXT:
                return False
        elif not (
            kind is int or kind is bool or item is None or (kind is float and isfinite(item))
        ):
            return False
    return True


def _is_plain(value: Any) -> bool:
    """Whether `value` is JSON already, and within every limit, so that it needs no copy."""
    items, characters = limits.VALUE_ITEMS, _PLAIN_CHARACTERS
    level = [value]
    for _ in _LEVELS:
        below: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                characters -= len(item)
            elif kind is dict or kind is list:
                if (items := items - len(item)) <= 0:
                    return False
                if kind is dict:
                    for key in item:
                        if type(key) is not str:
                            return False
                        characters -= len(key)
                below += item.values() if kind is dict else item
            elif not (
                kind is int or item is None or kind is bool or (kind is float and isfinite(item))
            ):
                return False
        if not below:
            return characters > 0
        level = below
    return False


class _Walk:
    """One copy of a value into plain JSON types, within a budget of items and characters."""

    __slots__ = ("characters", "items", "path")

    def __init__(self, characters: int) -> None:
        self.characters = characters
        self.items = limits.VALUE_ITEMS
        self.path: set[int] = set()

    def copy(self, value: Any, depth: int) -> Any:
        self.items -= 1
        kind = type(value)
        if kind is str:
            return self._text(value)
        if value is None or kind is bool:
            return value
        if kind is int:
            if value.bit_length() > _LONGEST_INTEGER_BITS:
                return f"<int of {value.bit_length()} bits>"
            return value
        if kind is float:
            return value if isfinite(value) else _encode_non_finite(value)
        if depth >= limits.VALUE_DEPTH:
            return CUT
        if id(value) in self.path:
            return "<cycle>"
        self.path.add(id(value))
        try:
            return self._compound(value, kind, depth + 1)
        except Exception:  # changed by another thread while it was read, for one
            return f"<{class_name(kind)}>"
        finally:
            self.path.discard(id(value))

    def _compound(self, value: Any, kind: type, depth: int) -> Any:
        if issubclass(kind, dict):
            return self._mapping(dict.items(value), dict.__len__(value), depth)
        if kind is not list and kind is not tuple:
            if (fields := _record_fields(value, kind)) is not None:
                return self._mapping(fields.items(), len(fields), depth)
            if (scalar := _scalar(value, kind)) is not None:
                return self.copy(scalar, depth)
        for base in _SEQUENCES:
            if issubclass(kind, base):
                return self._sequence(base.__iter__(value), base.__len__(value), depth)
        return f"<{class_name(kind)}>"

    def _text(self, value: str) -> str:
        # Short strings stay whole after the budget is spent, so that keys and ids survive.
        allowed = max(self.characters, 100)
        if len(value) > allowed:
            value = value[:allowed] + CUT
        self.characters -= len(value)
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _mapping(self, pairs: Iterable[tuple[Any, Any]], size: int, depth: int) -> dict[str, Any]:
        copied: dict[str, Any] = {}
        for key, item in list(islice(pairs, max(self.items, 0))):
            if self.items <= 0:
                break
            label = self._text(key) if type(key) is str else self._label(key, depth)
            while label in copied:  # 1 and "1" are different keys
                label += f"#{len(copied)}"
            copied[label] = self.copy(item, depth)
        if len(copied) < size:
            copied[CUT] = f"{size - len(copied)} more keys"
        return copied

    def _label(self, key: Any, depth: int) -> str:
        copied = self.copy(key, depth)
        return copied if type(copied) is str else _encode(copied).decode()

    def _sequence(self, items: Iterable[Any], size: int, depth: int) -> list[Any]:
        copied = []
        for item in list(islice(items, max(self.items, 0))):
            if self.items <= 0:
                break
            copied.append(self.copy(item, depth))
        if len(copied) < size:
            copied.append(f"{CUT} {size - len(copied)} more items")
        return copied


def _encode_non_finite(value: float) -> str:
    if value != value:
        return "NaN"
    return "Infinity" if value > 0 else "-Infinity"


def _scalar(value: Any, kind: type) -> Any:
    """The plain value behind an enum, a subclass of a built-in or a standard value type."""
    if issubclass(kind, Enum):
        return stored_attributes(value).get("_value_")
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, int):
        return int.__index__(value)
    if issubclass(kind, float):
        return float.__float__(value)
    if kind is bytes or kind is bytearray:
        return f"<{len(value)} bytes>"
    if issubclass(kind, BaseException):
        arguments = BaseException.__dict__["args"].__get__(value)
        message = arguments[0] if arguments and type(arguments[0]) is str else ""
        return f"{class_name(kind)}: {message}" if message else class_name(kind)
    module = type.__dict__["__module__"].__get__(kind).partition(".")[0]
    if module == "datetime":
        return value.isoformat() if class_name(kind) in _DATE_TYPES else str(value)
    return str(value) if module in _PRINTABLE_MODULES else None


def _class_attribute(kind: type, name: str) -> Any:
    for base in _mro(kind):
        if name in (namespace := _namespace(base)):
            return namespace[name]
    return None


def stored_attributes(value: Any) -> dict[str, Any]:
    """An object's `__dict__`, read without its `__getattribute__`."""
    reader = _class_attribute(type(value), "__dict__")
    if type(reader) in (GetSetDescriptorType, MemberDescriptorType):
        attributes: dict[str, Any] = reader.__get__(value)
        return attributes
    return {}


def _record_fields(value: Any, kind: type) -> dict[str, Any] | None:
    """The fields of a dataclass, Pydantic model, Struct or named tuple.

    Other objects stay closed: their attributes are not meant as data, and hold keys and clients.
    """
    if kind is SimpleNamespace:
        return dict(vars(value))
    declared: Any = kind.__struct_fields__ if issubclass(kind, Struct) else None
    for marker in _FIELD_LISTS:
        declared = declared or _class_attribute(kind, marker)
    if type(declared) is not dict and type(declared) is not tuple:
        return None
    if issubclass(kind, tuple):
        return dict(zip(declared, tuple.__iter__(value), strict=False))
    stored = stored_attributes(value)
    fields = {}
    for name in declared:
        if type(declared) is dict and getattr(declared[name], "repr", True) is False:
            continue  # its author keeps it out of logs
        if name in stored:
            fields[name] = stored[name]
        elif type(slot := _class_attribute(kind, name)) is MemberDescriptorType:
            fields[name] = slot.__get__(value)
    return fields
