"""Wrap a function of any of the four kinds in a span, keeping its kind."""

import sys
from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial, update_wrapper, wraps
from types import FunctionType, MethodType
from typing import Any

from agents_devtools._guard import never_raises
from agents_devtools._span import NO_SPAN, Span, current_span, enclosing_span

Function = Callable[..., Any]
OpenSpan = Callable[[tuple[Any, ...], dict[str, Any]], Span]


def traced(function: Function, open_span: OpenSpan) -> Function:
    import inspect  # slow to import, and only needed by those who trace

    if inspect.isasyncgenfunction(function):
        return _GeneratorFunction(function, open_span, _async_generator)
    if inspect.isgeneratorfunction(function):
        return _GeneratorFunction(function, open_span, _generator)
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    ):
        wrap = _coroutine
    else:
        wrap = _plain
    return wraps(function)(wrap(function, open_span))


def positional_names(function: Function) -> list[str]:
    """The names that label a call's positional arguments in the span's input."""
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _plain(function: Function, open_span: OpenSpan) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        with open_span(args, kwargs) as span:
            result = function(*args, **kwargs)
            span.set(output=result)
            return result

    return call


def _coroutine(function: Function, open_span: OpenSpan) -> Function:
    async def call(*args: Any, **kwargs: Any) -> Any:
        with open_span(args, kwargs) as span:
            result = await function(*args, **kwargs)
            span.set(output=result)
            return result

    return call


class _GeneratorFunction:
    """Notes the current span when it is called, which a real generator function cannot do: its
    body starts only at the first item. To `inspect` and to frameworks it is the function."""

    __slots__ = ("__dict__", "__weakref__", "_generate", "_open_span")

    def __init__(self, function: Function, open_span: OpenSpan, generate: Function) -> None:
        self._open_span, self._generate = open_span, generate
        update_wrapper(self, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            caller = enclosing_span()
        except Exception:
            caller = None
        try:
            inner = self.__wrapped__(*args, **kwargs)
        except TypeError:  # the arguments do not fit, which a caller may be waiting to hear
            with self._open_span(args, kwargs):
                raise
        outer = self._generate(inner, partial(self._open_span, args, kwargs), caller)
        outer.__name__, outer.__qualname__ = inner.__name__, inner.__qualname__
        return outer

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        function = object.__getattribute__(self, "__wrapped__")
        while isinstance(function, partial):
            function = function.func
        return getattr(function, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return FunctionType

    def __reduce__(self) -> str:
        return str(self.__qualname__)


@never_raises()
class _Steps:
    """Makes a generator's span current only while the generator runs.

    Between items its consumer runs, perhaps in another task, and that work is not its child.
    """

    def __init__(self, span: Span, inside: Span | None) -> None:
        self._span = span
        self._emitter = span._emitter
        self._inside = inside
        self._outside: Span | None = None
        self.items = 0

    def __enter__(self) -> None:
        self._outside = current_span.get()
        current_span.set(self._inside)

    def __exit__(self, *outcome: object) -> None:
        self._inside = current_span.get()
        current_span.set(self._outside)

    def end(self, error: BaseException | None, result: object = None) -> None:
        self._span.set(items=self.items, output=result)
        self._span._end(error)


_NO_STEPS = _Steps(NO_SPAN, None)


def _begin(span: Span, caller: Span | None) -> _Steps:
    try:
        if not span._emitter.is_on:
            return _Steps(span, caller)
        span._start(caller or enclosing_span())
        span._hold_in(sys._getframe(1))
        return _Steps(span, span)
    except Exception:
        span._emitter.count_loss()
        return _NO_STEPS


def _generator(
    inner: Any, open_span: Callable[[], Span], caller: Span | None
) -> Generator[Any, Any, Any]:
    steps = _begin(open_span(), caller)
    try:
        resume, value = inner.send, None
        while True:
            with steps:
                try:
                    item = resume(value)
                except StopIteration as stop:
                    result = stop.value
                    break
            steps.items += 1
            try:
                resume, value = inner.send, (yield item)
            except GeneratorExit:
                with steps:
                    inner.close()
                raise
            except BaseException as thrown:
                resume, value = inner.throw, thrown
    except BaseException as error:
        steps.end(error)
        raise
    steps.end(None, result)
    return result


async def _async_generator(
    inner: Any, open_span: Callable[[], Span], caller: Span | None
) -> AsyncGenerator[Any, Any]:
    steps = _begin(open_span(), caller)
    try:
        step = _first_step(inner)
        while True:
            with steps:
                try:
                    item = await step
                except StopAsyncIteration:
                    break
            steps.items += 1
            try:
                step = inner.asend((yield item))
            except GeneratorExit:
                with steps:
                    await inner.aclose()
                raise
            except BaseException as thrown:
                step = inner.athrow(thrown)
    except BaseException as error:
        steps.end(error)
        raise
    steps.end(None)


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Begin `inner` unseen by the event loop, which would close it while the wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
