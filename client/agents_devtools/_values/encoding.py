"""Turn any value into JSON, at the call, in bounded time."""

from collections import deque
from collections.abc import Callable
from itertools import islice
from math import isfinite
from typing import Any

from msgspec import Raw, Struct, json

from agents_devtools._values.walk import (
    FEW_KEYS,
    TrimmingWalk,
    Walk,
    class_name,
    fields_of,
    is_message,
)
from agents_devtools_protocol import limits
from agents_devtools_protocol.wire import keys

_encode = json.Encoder().encode
_SHORT_TEXT = 10_000
_SMALL = 64  # characters or bits
_DEEPEST_HISTORY = 3
_LEVELS = range(limits.VALUE_DEPTH)


class Budget(Struct):
    items: int
    characters: int
    size: int  # in bytes


_ORDINARY = Budget(limits.VALUE_ITEMS, limits.VALUE_CHARACTERS, limits.EVENT_BYTES * 3 // 4)
_HISTORY = Budget(limits.HISTORY_ITEMS, limits.HISTORY_CHARACTERS, limits.REQUEST_BYTES)

# The API keys of model calls that failed. They are redacted, since a server's error may quote one.
known_keys: deque[str] = deque(maxlen=32)


def freeze(value: Any, budget: Budget = _ORDINARY) -> Raw:
    """Encode `value` as strict JSON that fits in one event. Never raises."""
    try:
        if (flat := _freeze_flat(value)) is not None:
            return flat
        if _is_plain(value, budget) and len(encoded := _encode(value)) <= budget.size:
            return Raw(encoded)
    except Exception:  # a lone surrogate or a huge integer; the walk below handles both
        pass
    try:
        walk = Walk(budget.characters, budget.items)
        copied = walk.copy(value, 0)
        if walk.has_run_out:
            walk = TrimmingWalk(budget.characters, budget.items, budget is _HISTORY)
            copied = walk.copy(value, 0)
        # A character can take six bytes in JSON, so retry with fewer characters until it fits.
        for characters in (budget.size // 3 - budget.size // 30, budget.size // 7):
            if len(encoded := _encode(copied)) <= budget.size:
                return Raw(encoded)
            copied = TrimmingWalk(characters, budget.items, budget is _HISTORY).copy(value, 0)
        return Raw(_encode(copied))
    except Exception:  # out of stack or memory
        return Raw(b'"<unreadable>"')


def freeze_plain(value: Any) -> Raw | None:
    """Encode `value` if it is JSON already, and fits in one event whole. Never raises."""
    try:
        if (flat := _freeze_flat(value)) is not None:
            return flat
        if _is_plain(value, _ORDINARY):
            return Raw(encoded) if len(encoded := _encode(value)) <= _ORDINARY.size else None
    except Exception:
        pass
    return None


def freeze_content(value: Any, is_prompt: bool = False) -> Raw:
    """Like `freeze`, for a span's input or output. A message history gets a far larger budget."""
    try:
        if (flat := _freeze_flat(value)) is not None:
            return flat
        is_prompt = is_prompt or _holds_messages(value, _DEEPEST_HISTORY)
    except Exception:
        pass
    return freeze(value, _HISTORY if is_prompt else _ORDINARY)


def encode_flat(given: dict[str, Any]) -> bytes | None:
    """Encode a few scalars, whose names are known to be text. None if they are anything else."""
    try:
        if len(given) > FEW_KEYS:
            return None
        for item in given.values():
            if (kind := type(item)) is str:
                if len(item) > _SHORT_TEXT:
                    return None
            elif not (
                kind is int or kind is bool or item is None or (kind is float and isfinite(item))
            ):
                return None
        return encoded if len(encoded := _encode(given)) <= _ORDINARY.size else None
    except Exception:  # a lone surrogate or a huge integer
        return None


def is_small(value: Any) -> bool:
    """Whether it is a short scalar, which can safely be encoded later."""
    if (kind := type(value)) is int:
        return bool(value.bit_length() <= _SMALL)
    if kind is str:
        return len(value) <= _SMALL and bool(value.isascii())
    return value is None or (kind is float and isfinite(value))


def text(value: Any, longest: int = 1_000) -> str:
    """Turn any value into a string of limited length. Never raises."""
    if type(value) is str and len(value) <= longest and value.isascii():
        return value
    try:
        copied = Walk(longest).copy(value, 0)
        return copied if type(copied) is str else _encode(copied).decode()[:longest]
    except Exception:
        return "<unreadable>"


def describe(error: BaseException) -> str:
    """Format an exception as a traceback would. Only here does the client run a `__str__`."""
    name: str = class_name(type(error))
    try:
        message = without_keys(text(str(error), _SHORT_TEXT))
    except Exception:
        return name
    return f"{name}: {message}" if message else name


def note_keys(url: str, header: Callable[[str], Any]) -> None:
    """Remember the API keys of a request, which an error may quote."""
    known_keys.extend(key for key in keys.used_by(url, header) if key not in known_keys)


def without_keys(message: str) -> str:
    return keys.without(tuple(known_keys), message)


def _freeze_flat(value: Any) -> Raw | None:
    """The quick way, for a short text, an integer or a few scalars. It may raise."""
    if (kind := type(value)) is not dict:
        is_short = (kind is str and len(value) <= _SHORT_TEXT) or kind is int
        return Raw(_encode(value)) if is_short else None
    if len(value) > FEW_KEYS:
        return None
    for key in value:
        if type(key) is not str or len(key) > _SHORT_TEXT:
            return None
    return None if (encoded := encode_flat(value)) is None else Raw(encoded)


def _is_plain(value: Any, budget: Budget) -> bool:
    """Whether `value` is JSON already, and within every limit, so that it needs no copy."""
    items, characters = budget.items, budget.characters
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


def _holds_messages(value: Any, depth: int) -> bool:
    kind = type(value)
    if kind is list or kind is tuple:
        return bool(value) and (
            is_message(value[0]) or (depth > 0 and _holds_messages(value[0], depth - 1))
        )
    if kind is str or not depth or (fields := fields_of(value)) is None:
        return False
    return any(_holds_messages(one, depth - 1) for one in islice(dict.values(fields), FEW_KEYS))
