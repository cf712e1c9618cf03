"""Keep the client's own exceptions from reaching the agent."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar

T = TypeVar("T")

_CALLED_BY_PYTHON = ("__enter__", "__exit__", "__get__")
_RETURN_SELF = ("__enter__", "__get__")


def never_raises(**fallbacks: object) -> Callable[[type[T]], type[T]]:
    """Guard every public method of a class that has an `_emitter`. One that fails counts a lost
    event, and returns its value among `fallbacks`, or else None."""

    def decorate(cls: type[T]) -> type[T]:
        for name, method in list(vars(cls).items()):
            is_public = name in _CALLED_BY_PYTHON or not name.startswith("_")
            if is_public and type(method) is FunctionType and not hasattr(method, "guards_itself"):
                setattr(cls, name, _guarded(method, fallbacks.get(name), name in _RETURN_SELF))
        return cls

    return decorate


def guards_itself(method: T) -> T:
    """For a method whose whole body is in a `try`, because one more call would cost too much."""
    method.guards_itself = True  # type: ignore[attr-defined]
    return method


def _guarded(method: Callable[..., Any], fallback: object, returns_self: bool) -> object:
    @wraps(method)
    def guarded(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except Exception:
            try:
                self._emitter.count_loss()
            except Exception:  # the recursion limit was reached
                pass
            return self if returns_self else fallback

    return guarded
