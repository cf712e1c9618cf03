"""Wrap a function of any of the four kinds in a span, keeping its kind."""

import sys
from collections.abc import AsyncGenerator, Callable, Generator
from functools import wraps
from typing import Any

from agents_devtools._span import Span, current_span, enclosing_span

Function = Callable[..., Any]
OpenSpan = Callable[[tuple[Any, ...], dict[str, Any]], Span]


def traced(function: Function, open_span: OpenSpan) -> Function:
    import inspect  # slow to import, and only needed by those who trace

    if inspect.isasyncgenfunction(function):
        wrap = _async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _generator
    elif inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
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


class _Steps:
    """Makes a generator's span current only while the generator runs.

    Between items its consumer runs, perhaps in another task, and that work is not its child.
    """

    def __init__(self, span: Span) -> None:
        self._span = span
        self._inside: Span | None = span
        self._outside: Span | None = None
        self.items = 0
        if span._emitter.is_on:
            span._start(enclosing_span())

    def __enter__(self) -> None:
        self._outside = current_span.get()
        current_span.set(self._inside)

    def __exit__(self, *outcome: object) -> None:
        self._inside = current_span.get()
        current_span.set(self._outside)

    def end(self, error: BaseException | None, result: object = None) -> None:
        self._span.set(items=self.items, output=result)
        self._span._end(error)


def _generator(function: Function, open_span: OpenSpan) -> Function:
    def call(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        steps = _Steps(open_span(args, kwargs))
        try:
            inner = function(*args, **kwargs)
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

    return call


def _async_generator(function: Function, open_span: OpenSpan) -> Function:
    async def call(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        steps = _Steps(open_span(args, kwargs))
        try:
            inner = function(*args, **kwargs)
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

    return call


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Begin `inner` unseen by the event loop, which would close it while the wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
