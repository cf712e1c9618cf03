"""Copy any value into plain JSON types, within a budget, without running the value's code.

Types are checked with `type()` and read through the built-in base class, because `isinstance`,
iteration and `repr` can all be overridden to block, emit or consume a stream.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from itertools import chain, islice
from math import isfinite
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, SimpleNamespace
from typing import Any

from msgspec import Struct, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.messages import omitted

CUT = "…(truncated)"
FEW_KEYS = 64

_encode = json.Encoder().encode
_LONGEST_INTEGER_BITS = 2_000  # Python may refuse to print more than 640 digits
SEQUENCES: tuple[Any, ...] = (list, tuple, set, frozenset, deque)
_PRINTABLE_MODULES = frozenset({"decimal", "uuid", "fractions", "ipaddress", "pathlib"})
_DATE_TYPES = frozenset({"date", "datetime", "time"})
_FIELD_LISTS = ("__dataclass_fields__", "__pydantic_fields__", "_fields")
_MESSAGE_KEYS = frozenset({"role", "parts", "tool_call_id", "call_id", "additional_kwargs"})
classes_of = type.__dict__["__mro__"].__get__
_namespace = type.__dict__["__dict__"].__get__
class_name = type.__dict__["__name__"].__get__


class Walk:
    """One copy of a value into plain JSON types, within a budget of items and characters."""

    __slots__ = ("characters", "has_run_out", "items", "path")

    def __init__(self, characters: int, items: int = limits.VALUE_ITEMS) -> None:
        self.characters = characters
        self.items = items
        self.has_run_out = False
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
        except Exception:  # for example, another thread changed it while it was read
            return f"<{class_name(kind)}>"
        finally:
            self.path.discard(id(value))

    def _compound(self, value: Any, kind: type, depth: int) -> Any:
        if issubclass(kind, dict):
            return self._mapping(dict.items(value), dict.__len__(value), depth)
        if kind is not list and kind is not tuple:
            if (fields := record_fields(value, kind)) is not None:
                return self._mapping(fields.items(), len(fields), depth)
            if (scalar := _scalar(value, kind)) is not None:
                return self.copy(scalar, depth)
        for base in SEQUENCES:
            if issubclass(kind, base):
                return self._sequence(value, base, depth)
        return f"<{class_name(kind)}>"

    def _text(self, value: str) -> str:
        # Short strings stay whole after the budget is spent, so that keys and ids survive.
        allowed = max(self.characters, 100)
        if len(value) > allowed:
            self.has_run_out = True
            value = self._shortened(value, allowed)
        self.characters -= len(value)
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _shortened(self, value: str, allowed: int) -> str:
        return value[:allowed] + CUT

    def _part(self, item: Any, depth: int, later: int, size: int) -> Any:
        """Copy one of a container's `size` items. `later` items are still to be copied."""
        return self.copy(item, depth)

    def _mapping(self, pairs: Iterable[tuple[Any, Any]], size: int, depth: int) -> dict[str, Any]:
        copied: dict[str, Any] = {}
        for key, item in list(islice(pairs, max(self.items, 0))):
            if self.items <= 0:
                break
            label = self._label(key, depth)
            while label in copied:  # 1 and "1" are different keys
                label += f"#{len(copied)}"
            copied[label] = self._part(item, depth, size - len(copied) - 1, size)
        if len(copied) < size:
            self.has_run_out = True
            copied[CUT] = f"{size - len(copied)} more keys"
        return copied

    def _label(self, key: Any, depth: int) -> str:
        if type(key) is str:
            return self._text(key)
        copied = self.copy(key, depth)
        return copied if type(copied) is str else _encode(copied).decode()

    def _sequence(self, value: Any, base: Any, depth: int) -> list[Any]:
        copied: list[Any] = []
        size = base.__len__(value)
        for item in list(islice(base.__iter__(value), max(self.items, 0))):
            if self.items <= 0:
                break
            copied.append(self._part(item, depth, size - len(copied) - 1, size))
        if len(copied) < size:
            self.has_run_out = True
            copied.append(f"{CUT} {size - len(copied)} more items")
        return copied


class TrimmingWalk(Walk):
    """Copies a value that is over budget. A large item leaves some budget for its siblings. A
    history loses its middle, since its newest messages are the ones being debugged."""

    __slots__ = ("is_history",)

    def __init__(self, characters: int, items: int, is_history: bool) -> None:
        super().__init__(characters, items)
        self.is_history = is_history

    def _shortened(self, value: str, allowed: int) -> str:
        if self.is_history:
            return value[: allowed // 2] + CUT + value[-allowed // 2 :]
        return super()._shortened(value, allowed)

    def _part(self, item: Any, depth: int, later: int, size: int) -> Any:
        # With two siblings to come, an item gets half of what is left; with fifty, a sixteenth.
        share = 1 if not later else 0.5 if size > FEW_KEYS else max(3 / (later + 4), 1 / 16)
        items = max(
            self.items - max(int(self.items * share), FEW_KEYS),
            min(later, self.items - 1, FEW_KEYS),
        )
        characters = max(int(self.characters * (1 - share)), 0)
        self.items -= items
        self.characters -= characters
        copied = self.copy(item, depth)
        self.items += items
        self.characters += characters
        return copied

    def _sequence(self, value: Any, base: Any, depth: int) -> list[Any]:
        size = base.__len__(value)
        if (
            base not in (list, tuple)
            or size <= limits.OPENING_MESSAGES
            or not is_message(base.__getitem__(value, 0))
        ):
            return super()._sequence(value, base, depth)
        least_items, least_characters = self.items // 16, self.characters // 16
        kept: dict[int, Any] = {}
        for place in chain(
            [size - 1],
            range(limits.OPENING_MESSAGES),
            range(size - 2, limits.OPENING_MESSAGES - 1, -1),
        ):
            if kept and (self.items <= least_items or self.characters <= least_characters):
                break
            kept[place] = self._part(base.__getitem__(value, place), depth, 1, FEW_KEYS + 1)
        copied = [kept[place] for place in sorted(kept)]
        if len(kept) < size:
            copied.insert(min(limits.OPENING_MESSAGES, len(kept) - 1), omitted(size - len(kept)))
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


def namespaces_of(kind: type) -> list[Any]:
    """The namespaces of a class and its bases, read without its metaclass."""
    return list(map(_namespace, classes_of(kind)))


def _class_attribute(kind: type, name: str) -> Any:
    for base in classes_of(kind):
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


def closure_of(function: FunctionType) -> list[Any]:
    """The values in its cells."""
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # raised by an empty cell
            values.append(cell.cell_contents)
    return values


def record_fields(value: Any, kind: type) -> dict[str, Any] | None:
    """The fields of a dataclass, Pydantic model, Struct or named tuple.

    Other objects are not read, because their attributes often hold API keys and clients.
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
            continue  # `repr=False` means that the field should stay out of logs
        if name in stored:
            fields[name] = stored[name]
        elif type(slot := _class_attribute(kind, name)) is MemberDescriptorType:
            fields[name] = slot.__get__(value)
    return fields


def is_message(value: Any) -> bool:
    fields = fields_of(value) or {}
    return any(
        type(key) is str and key in _MESSAGE_KEYS for key in islice(dict.keys(fields), FEW_KEYS)
    )


def fields_of(value: Any) -> dict[Any, Any] | None:
    return value if issubclass(type(value), dict) else record_fields(value, type(value))
