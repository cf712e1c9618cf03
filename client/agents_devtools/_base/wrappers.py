"""Wrap a function or a generator so that the program cannot tell it from the original.

Frameworks choose what to do by such things: Quart streams only a real async generator.
"""

import sys
from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial, update_wrapper
from operator import getitem
from types import BuiltinFunctionType, FunctionType, MethodType, coroutine
from typing import Any, Protocol

Function = Callable[..., Any]

# The flags of a code object. `inspect` has them too, but is slow to import.
PLAIN, GENERATOR, COROUTINE, ASYNC_GENERATOR = 0, 0x20, 0x80, 0x200
GENERATOR_FLAGS = GENERATOR | ASYNC_GENERATOR
VARARGS, VARKEYWORDS = 0x4, 0x8
_AWAITABLE_GENERATOR = 0x100


def kind_of(function: Any) -> int:
    flags = getattr(getattr(function, "__code__", None), "co_flags", PLAIN)
    return flags & (GENERATOR | COROUTINE | ASYNC_GENERATOR) if type(flags) is int else PLAIN


def kinds_within(function: Any) -> list[int]:
    """The kinds of a function and of those that it wraps, since a decorator may hide the kind."""
    inner = getattr(function, "__wrapped__", None)
    return [kind_of(function), *(() if inner is None else kinds_within(inner))]


def drop_own_frame(error: BaseException) -> None:
    """Call this in a wrapper's `except`, before a bare `raise`. A traceback may go to the model."""
    BaseException.with_traceback(error, error.__traceback__ and error.__traceback__.tb_next)


def disguised(wrapper: Function, original: Any) -> Function:
    """`wrapper`, with the name, signature and kind of `original`."""
    if isinstance(original, FunctionType) and kind_of(wrapper) == kind_of(original):
        return update_wrapper(wrapper, original)
    binds = hasattr(type(original), "__get__") and type(original) is not MethodType
    return (_BindingProxy if binds else _Proxy)(wrapper, original)


class _Proxy:
    """Looks like the original to `inspect` and to frameworks, but calls the wrapper.

    This lets a plain function stand in for a generator function. It runs at the call, when Python
    checks the arguments, and it can return the original's own generator.
    """

    # With `__call__` as a slot, a call takes no further frame.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Function

    def __init__(self, wrapper: Function, original: Any) -> None:
        self.__call__ = wrapper
        is_function = isinstance(original, FunctionType)
        update_wrapper(self, original, updated=["__dict__"] if is_function else [])

    def __getattr__(self, name: str) -> Any:
        original = object.__getattribute__(self, "__wrapped__")
        while isinstance(original, partial):
            original = original.func
        return getattr(original, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return FunctionType if hasattr(self, "__code__") else self.__wrapped__.__class__

    def __deepcopy__(self, memo: object) -> "_Proxy":
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle by name, like a function. If no name leads to the proxy, pickle the original."""
        if hasattr(self, "__qualname__") and not isinstance(self.__wrapped__, BuiltinFunctionType):
            return self.__qualname__
        return getitem, ([self.__wrapped__], 0)


class _BindingProxy(_Proxy):
    __slots__ = ()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


class GeneratorObserver(Protocol):
    """Receives each step of a generator. No method may raise."""

    def resumed(self, for_item: bool) -> None:
        """`for_item` is false if its consumer closes it, or throws into it."""

    def yielded(self, item: Any) -> None: ...

    def ended(self, error: BaseException | None, result: object = None) -> None: ...


def observed(inner: Any, begin: Callable[[], GeneratorObserver]) -> Any:
    """A real generator of the same kind, which passes everything to and from `inner`.

    `begin` is called when it starts. Raises AttributeError if `inner` is no generator.
    """
    names = inner.__name__, inner.__qualname__
    outer: Any
    if hasattr(inner, "asend"):
        outer = _async_generator(inner, begin)
    elif inner.gi_code.co_flags & _AWAITABLE_GENERATOR:
        outer = _awaitable_generator(inner, begin)
    else:
        outer = _generator(inner, begin)
    outer.__name__, outer.__qualname__ = names
    return outer


def _generator(inner: Any, begin: Callable[[], GeneratorObserver]) -> Generator[Any, Any, Any]:
    observer = begin()
    try:
        resume, value, for_item = inner.send, None, True
        while True:
            observer.resumed(for_item)
            try:
                item = resume(value)
            except StopIteration as stop:
                result = stop.value
                break
            observer.yielded(item)
            try:
                resume, value, for_item = inner.send, (yield item), True
            except GeneratorExit:
                observer.resumed(False)
                inner.close()
                raise
            except BaseException as thrown:
                resume, value, for_item = inner.throw, thrown, False
    except BaseException as error:
        value = None  # otherwise a thrown exception and this frame would form a cycle
        observer.ended(error)
        raise
    observer.ended(None, result)
    return result


_awaitable_generator = coroutine(FunctionType(_generator.__code__, globals()))


async def _async_generator(
    inner: Any, begin: Callable[[], GeneratorObserver]
) -> AsyncGenerator[Any, Any]:
    observer = begin()
    try:
        step, for_item = _first_step(inner), True
        while True:
            observer.resumed(for_item)
            try:
                item = await step
            except StopAsyncIteration:
                break
            observer.yielded(item)
            try:
                step, for_item = inner.asend((yield item)), True
            except GeneratorExit:
                observer.resumed(False)
                await inner.aclose()
                raise
            except BaseException as thrown:
                step, for_item = inner.athrow(thrown), False
    except BaseException as error:
        step = None  # avoids the same cycle as in `_generator`
        observer.ended(error)
        raise
    observer.ended(None)


def _leave_to_the_wrapper(_: object) -> None:
    """A finalizer that does nothing. Without one, Python would close the inner generator itself."""


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hide `inner` from the event loop, or the loop and the wrapper would both try to close it."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, _leave_to_the_wrapper)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
