"""Make a value or an exception again from what `typed.py` wrote. Only a replay imports this.

The data may be a stranger's. So it can name only a class that the program has loaded, and only one
of the kinds that are written. The object is filled in directly: no constructor or validator runs.
"""

import re
import sys
from collections import OrderedDict, defaultdict, deque
from contextlib import suppress
from enum import Enum
from io import BytesIO
from types import SimpleNamespace
from typing import Any

from msgspec import Struct, structs

from agents_devtools._values import tracebacks
from agents_devtools._values.typed import (
    FACTORIES,
    FROM_TEXT,
    PYDANTIC_STATE,
    TYPE,
    built_in_base,
    name_of,
)
from agents_devtools._values.walk import SEQUENCES, namespaces_of, stored_attributes

_Parts = dict[str, Any]
_RECORDS = ("__dataclass_fields__", "__pydantic_fields__")


class NotRebuilt(Exception):
    """Its text completes the sentence "its result…"."""


def rebuilt(data: Any) -> Any:
    """Raises NotRebuilt."""
    try:
        return _value(data)
    except NotRebuilt:
        raise
    except Exception:
        raise NotRebuilt("does not fit the program's classes") from None


def _value(data: Any) -> Any:
    if type(data) is list:
        return list(map(_value, data))
    if type(data) is not dict:
        return data
    if TYPE not in data:
        return _fields(data)
    if "bases" in data:
        return _exception(data)
    name = data[TYPE]
    if (kind := _class_named(name)) is None:
        raise NotRebuilt(f"holds a {name.replace(':', '.')}, which the program has not loaded")
    if re.fullmatch(FROM_TEXT, name):
        return getattr(kind, "fromisoformat", kind)(str(data["text"]))
    if name == "datetime:timedelta":
        return kind(*map(int, data["items"]))
    if re.fullmatch(r"httpx2?:(Request|Response)|requests\.models:Response", name):
        return _http_message(kind, data)
    if issubclass(kind, Enum):
        return namespaces_of(kind)[0]["_member_map_"][data["member"]]
    return _record(kind, data) if "fields" in data else _built_in(kind, data)


def _fields(data: _Parts) -> _Parts:
    return {name: _value(one) for name, one in data.items()}


def _class_named(name: str) -> Any:
    """None if it is not loaded, or would run code of its own when it is freed."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for word in path.split("."):
        found = (vars(found) if _is_class(found) else stored_attributes(found)).get(word)
    if not (_is_class(found) and name_of(found) == name):
        found = _defined_in_a_function(name)
    return None if found is None or any("__del__" in one for one in namespaces_of(found)) else found


def _is_class(value: object) -> bool:
    """`isinstance` would ask a lazy proxy for its class, which loads what it stands for."""
    return issubclass(type(value), type)


def _defined_in_a_function(name: str) -> type | None:
    """Find a class that a function has made, such as a generic model. The latest one wins."""
    found, classes, seen = None, [object], {id(object)}
    for kind in classes:
        found = kind if name_of(kind) == name else found
        children: list[Any] = [one for one in type.__subclasses__(kind) if id(one) not in seen]
        seen.update(map(id, children))
        classes += children
    return found


def _record(kind: Any, data: _Parts) -> Any:
    fields = _fields(data["fields"])
    if kind is SimpleNamespace:
        return kind(**fields)
    if issubclass(kind, Struct):
        if hasattr(kind, "__post_init__"):
            raise NotRebuilt(f"holds a {kind.__name__}, which only its own code can make")
        return kind(**{one.name: fields[one.name] for one in structs.fields(kind)})
    spaces = namespaces_of(kind)
    if name_of(kind) != "subprocess:CompletedProcess":
        declared = next(one[name] for one in spaces for name in _RECORDS if name in one)
        for name, field in declared.items():
            is_stored = getattr(getattr(field, "_field_type", None), "name", "_FIELD") == "_FIELD"
            if is_stored and name not in fields and getattr(field, "init", None) is not False:
                raise NotRebuilt(f"holds a {kind.__name__} without its field {name}")
    record = object.__new__(kind)
    for name, value in fields.items():
        slot = next((one[name] for one in spaces if name in one), None)
        if type(slot).__name__ == "member_descriptor":
            slot.__set__(record, value)  # type: ignore[union-attr]
        elif name not in PYDANTIC_STATE:
            stored_attributes(record)[name] = value
    return record


def _built_in(kind: Any, data: _Parts) -> Any:
    base = kind if kind in (deque, OrderedDict) else built_in_base(kind)
    content: Any
    if base in SEQUENCES:
        content = _value(data["items"])
    elif base in (dict, OrderedDict):
        pairs = (next(iter(one.items())) if type(one) is dict else one for one in data["pairs"])
        content = [(_value(key), _value(one)) for key, one in pairs]
    elif base in (bytes, bytearray):
        content = data["text"].encode("utf-8" if data["encoding"] == "utf-8" else "latin-1")
    elif base in (str, int, float):
        content = str(data["text"])
    else:
        raise TypeError(kind)
    if kind is defaultdict:
        return defaultdict(FACTORIES.get(data.get("factory", "")), content)
    value = base.__new__(kind, content)
    if base.__init__ is not object.__init__:
        base.__init__(value, content)
    return value


def _exception(data: _Parts) -> BaseException:
    """A class that is not loaded gets a look-alike, since no handler can name the real one."""
    text, names = str(data["text"]), [data[TYPE], *data["bases"]]
    loaded = (one for one in map(_class_named, names) if one and issubclass(one, BaseException))
    kind = next(loaded)
    fields: _Parts = {}
    for name, one in data["fields"].items():
        with suppress(NotRebuilt):
            fields[name] = _value(one)
    arguments = [text]
    with suppress(NotRebuilt, KeyError):
        arguments = _value(data["items"])
    error: BaseException = _filled(kind, arguments, fields)
    if name_of(kind) != names[0] or not _says(error, text):
        module, _, path = names[0].partition(":")
        members = {"__module__": module, "__qualname__": path, "__str__": lambda _: text}
        error = _filled(type(path.rpartition(".")[2], (kind,), members), arguments, fields)
    if "cause" in data:
        error.__cause__ = _exception(data["cause"])
    elif "context" in data:
        error.__context__ = _exception(data["context"])
    return BaseException.with_traceback(error, tracebacks.rebuilt(data["stack"]))


def _filled(kind: Any, arguments: list[Any], fields: _Parts) -> Any:
    base = built_in_base(kind)
    if name_of(kind) == "urllib.error:HTTPError":  # it is a file too, whose body was not read
        headers = sys.modules["email.message"].Message()
        return kind(fields.get("url"), fields["code"], fields["msg"], headers, BytesIO())
    error = base.__new__(kind, *arguments)
    base.__init__(error, *arguments)
    stored_attributes(error).update(fields)
    return error


def _says(error: BaseException, text: str) -> bool:
    try:
        return str(error) == text
    except Exception:  # it reads a part that was not kept
        return False


def _http_message(kind: Any, data: _Parts) -> Any:
    method, url = str(data["method"]), str(data["url"])
    if kind.__name__ == "Request":
        return kind(method, url)
    status, headers, body = int(data["status"]), dict(data["headers"]), _value(data["body"])
    if kind.__module__.startswith("httpx"):
        request = sys.modules[kind.__module__].Request(method, url)
        return kind(status, headers=headers, content=bytes(body), request=request)
    response = kind()
    response.headers.update(headers)
    vars(response).update(status_code=status, reason=data["reason"], url=url, _content=body)
    return response
