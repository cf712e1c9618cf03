"""Write a value or an exception as JSON with the names of its types. `rebuild.py` reads it.

As in `walk.py`, only records and standard types are read, since other objects often hold keys.
"""

import re
from collections import OrderedDict, defaultdict, deque
from contextlib import suppress
from enum import Enum
from math import isfinite
from types import SimpleNamespace
from typing import Any

from msgspec import Raw, json

from agents_devtools._values import tracebacks
from agents_devtools._values.encoding import without_keys
from agents_devtools._values.walk import (
    SEQUENCES,
    class_name,
    classes_of,
    record_fields,
    stored_attributes,
)
from agents_devtools_protocol import limits

TYPE = "__type__"
# Each of these is made again from its text.
FROM_TEXT = (
    r"(decimal:Decimal|uuid:UUID|fractions:Fraction|datetime:(date|datetime|time)"
    r"|ipaddress:IPv[46]\w+|pathlib[\w.]*:\w+Path|pydantic(\.networks|_core[\w.]*):\w*Url)"
)
FACTORIES = {one.__name__: one for one in (list, dict, set, int, float, str)}
PYDANTIC_STATE = ("__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")

_PRIVATE = r"(?i)key|token|secret|passw|credential|auth|cookie|header"
_SAFE_HEADERS = ("content-type", "retry-after")
_LARGEST_BYTES = limits.EVENT_BYTES


class Unwritable(Exception):
    """Its text completes the sentence "its result…"."""


def value_as_data(value: Any) -> Raw:
    """Raises Unwritable."""
    return _encoded(lambda: _Writer().write(value, 0))


def exception_as_data(error: BaseException) -> Raw:
    """Raises Unwritable."""
    return Raw(without_keys(str(_encoded(lambda: _Writer().exception(error, 0)), "utf-8")))


def name_of(kind: type) -> str:
    module, name = (type.__dict__[one].__get__(kind) for one in ("__module__", "__qualname__"))
    return f"{module}:{name}"


def built_in_base(kind: type) -> Any:
    return next(one for one in classes_of(kind) if name_of(one).startswith("builtins:"))


def _encoded(write: Any) -> Raw:
    try:
        text = json.encode(write())
    except Unwritable:
        raise
    except Exception:  # a lone surrogate, or another thread has changed it
        raise Unwritable("could not be read") from None
    if len(text) > _LARGEST_BYTES:
        raise Unwritable("is too large")
    return Raw(text)


def _is_empty(value: Any) -> bool:
    return value is None or type(value) is bool or (type(value) in (dict, *SEQUENCES) and not value)


class _Writer:
    def __init__(self) -> None:
        self._items, self._characters = limits.HISTORY_ITEMS, _LARGEST_BYTES

    def write(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._items -= 1
        self._characters -= len(value) if kind in (str, bytes, bytearray) else 0
        if self._items < 0 or self._characters < 0:
            raise Unwritable("is too large")
        if depth > limits.VALUE_DEPTH:
            raise Unwritable("is nested too deeply, or holds itself")
        if value is None or kind in (str, bool, int) or (kind is float and isfinite(value)):
            return value
        if kind is list:
            return self._each(value, depth)
        if kind is dict and TYPE not in value and all(type(key) is str for key in value):
            return self._fields(value, depth)
        return {TYPE: name_of(kind)} | self._parts(value, kind, depth)

    def _each(self, items: Any, depth: int) -> list[Any]:
        return [self.write(one, depth + 1) for one in items]

    def _fields(self, fields: dict[str, Any], depth: int) -> dict[str, Any]:
        return {name: self.write(one, depth + 1) for name, one in fields.items()}

    def _parts(self, value: Any, kind: type, depth: int) -> dict[str, Any]:
        if issubclass(kind, BaseException):
            return self.exception(value, depth + 1)
        if issubclass(kind, Enum):
            return {"member": stored_attributes(value)["_name_"]}
        if re.fullmatch(FROM_TEXT, name := name_of(kind)):
            return {"text": str(value)}
        if name == "datetime:timedelta":
            return {"items": [value.days, value.seconds, value.microseconds]}
        if name == "subprocess:CompletedProcess" or kind is SimpleNamespace:
            return {"fields": self._fields(vars(value), depth)}
        if not issubclass(kind, tuple) and (fields := record_fields(value, kind)) is not None:
            return self._record(value, fields, depth)
        if not stored_attributes(value) and (parts := self._built_in(value, kind, depth)):
            return parts
        raise Unwritable(f"holds a {class_name(kind)}, which is no plain data")

    def _built_in(self, value: Any, kind: type, depth: int) -> dict[str, Any] | None:
        """The parts of a built-in value, or of a subclass that adds only methods."""
        base: Any = kind if kind in (deque, OrderedDict) else built_in_base(kind)
        if base in SEQUENCES:
            return {"items": self._each(base.__iter__(value), depth)}
        if base in (dict, OrderedDict):
            # A text stays a member's name, by which a secret is known.
            pairs = [
                self._fields({key: one}, depth)
                if type(key) is str
                else self._each((key, one), depth)
                for key, one in base.items(value)
            ]
            factory = value.default_factory if kind is defaultdict else None
            if factory is not None and factory not in FACTORIES.values():
                return None
            return {"pairs": pairs} | ({"factory": factory.__name__} if factory else {})
        if base in (bytes, bytearray):  # as text, so that it is redacted
            with suppress(UnicodeError):
                return {"text": base.decode(value), "encoding": "utf-8"}
            return {"text": base.decode(value, "latin-1"), "encoding": "latin-1"}
        if base in (str, int, float):
            return {"text": str.__str__(value) if base is str else base.__repr__(value)}
        return None

    def _record(self, value: Any, fields: dict[str, Any], depth: int) -> dict[str, Any]:
        state = {one: getattr(value, one, None) for one in PYDANTIC_STATE if _is_model(value)}
        hidden = {name: one for name, one in stored_attributes(value).items() if name not in fields}
        for name, one in (hidden | (state.get("__pydantic_private__") or {})).items():
            if not _is_empty(one):
                raise Unwritable(f"holds a {class_name(type(value))}, whose {name} is private")
        ordered = stored_attributes(value) | fields
        return {"fields": self._fields(ordered | state, depth)}

    def exception(self, error: BaseException, depth: int) -> dict[str, Any]:
        """Unlike a result, it is kept without its parts that are no data, such as a socket."""
        kind, base = type(error), built_in_base(type(error))
        try:
            base.__new__(kind, *(arguments := base.__reduce__(error)[1]))
        except TypeError:
            raise Unwritable(f"is a {class_name(kind)}, which only its library can make") from None
        names = [name_of(one) for one in classes_of(kind) if issubclass(one, BaseException)]
        parts: dict[str, Any] = {TYPE: names[0], "bases": names[1:], "text": str(error)}
        fields: dict[str, Any] = {}
        with suppress(Unwritable):
            parts["items"] = self._each(arguments, depth)
        for name, one in stored_attributes(error).items():
            with suppress(Unwritable):
                if not re.search(_PRIVATE, name):
                    fields[name] = self._attribute(name, one, depth)
        context = None if error.__suppress_context__ else error.__context__
        link, earlier = ("cause", error.__cause__) if error.__cause__ else ("context", context)
        with suppress(Unwritable):
            if earlier is not None and depth < limits.VALUE_DEPTH // 4:
                parts[link] = self.exception(earlier, depth + 2)
        return parts | {"fields": fields, "stack": tracebacks.as_data(error.__traceback__)}

    def _attribute(self, name: str, value: Any, depth: int) -> Any:
        """A handler of an HTTP error reads its response. A query or a header may hold a key."""
        kind = name_of(type(value))
        if name in ("url", "filename") and type(value) is str:
            return value.partition("?")[0]
        if re.fullmatch(r"httpx2?:Request", kind):
            return {TYPE: kind, "method": value.method, "url": _bare(value.url)}
        if not re.fullmatch(r"(httpx2?|requests\.models):Response", kind):
            return self.write(value, depth + 1)
        stored, request = stored_attributes(value), stored_attributes(value).get("_request")
        body = stored.get("_content")
        return {
            TYPE: kind,
            "status": value.status_code,
            "reason": stored.get("reason"),
            "method": request.method if request else "GET",
            "url": _bare(request.url if request else stored.get("url") or ""),
            "headers": {one: value.headers[one] for one in _SAFE_HEADERS if one in value.headers},
            "body": self.write(body if type(body) is bytes else b"", depth + 1),
        }


def _is_model(value: Any) -> bool:
    return any(class_name(one) == "BaseModel" for one in classes_of(type(value)))


def _bare(url: object) -> str:
    return re.sub(r"(?<=//)[^/]*@", "", str(url).partition("?")[0])
