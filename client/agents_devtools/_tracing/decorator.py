"""Wrap a function of any of the four kinds in a span, keeping its kind."""

import sys
from collections.abc import Callable
from functools import partial, wraps
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from msgspec import Raw

from agents_devtools._base.wrappers import Function, disguised, observed
from agents_devtools._tracing import tool_run
from agents_devtools._tracing.guard import guards_itself, never_raises
from agents_devtools._tracing.span import NO_SPAN, Span, current_span, enclosing_span
from agents_devtools._tracing.tool_run import Request, ToolRun
from agents_devtools._values.encoding import text
from agents_devtools_protocol.tool_result import TRACE

OpenSpan = Callable[[tuple[Any, ...], dict[str, Any]], Span]


def traced(function: Function, open_span: OpenSpan) -> Function:
    """Raises TypeError for what cannot be called, such as a property."""
    import inspect  # slow to import, and only needed by those who trace

    if not callable(function):
        raise TypeError("Only a function can be traced")
    if inspect.isasyncgenfunction(function) or inspect.isgeneratorfunction(function):
        return disguised(_generating(function, open_span), function)
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    ):
        return wraps(function)(_coroutine(function, open_span))
    if isinstance(function, FunctionType | MethodType | BuiltinFunctionType | partial | type):
        return wraps(function)(_plain(function, open_span))
    return disguised(_plain(function, open_span), function)  # keeps methods such as `cache_clear`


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
        given = (span := open_span(args, kwargs))._input
        with span:
            if span._kind != "tool" or (body := _body_in(span, given)) is None:
                span.set(output=(result := function(*args, **kwargs)))
                return result
            with body:
                run = body.run.in_place_of(function, False) if body.run.served else function
                result = run(*args, **kwargs)
                body.returned(result)
                return result

    return call


def _coroutine(function: Function, open_span: OpenSpan) -> Function:
    async def call(*args: Any, **kwargs: Any) -> Any:
        given = (span := open_span(args, kwargs))._input
        with span:
            if span._kind != "tool" or (body := _body_in(span, given)) is None:
                span.set(output=(result := await function(*args, **kwargs)))
                return result
            with body:
                run = body.run.in_place_of(function, True) if body.run.served else function
                result = await run(*args, **kwargs)
                body.returned(result)
                return result

    return call


@never_raises()
class _Body:
    """The call of a traced tool, which a replay may answer."""

    def __init__(self, run: ToolRun) -> None:
        self.run, self._emitter = run.enter(), run.span._emitter

    def returned(self, result: object) -> None:
        if not self.run.returned(result, is_output=True):
            self.run.span.set(output=result)

    @guards_itself
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self.run.raised(error)


def _body_in(span: Span, given: Raw | None) -> _Body | None:
    try:
        run = tool_run.begin(span, Request(text(span._name), TRACE, given))
        return None if run is None else _Body(run)
    except Exception:
        return None


def _generating(function: Function, open_span: OpenSpan) -> Function:
    """The parent span is noted at the call, since a generator starts only at its first item."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            caller = enclosing_span()
        except Exception:
            caller = None
        try:
            inner = function(*args, **kwargs)
        except TypeError:  # wrong arguments must fail at the call, as they do without the decorator
            with open_span(args, kwargs):
                raise
        try:
            return observed(inner, partial(_begin, partial(open_span, args, kwargs), caller))
        except Exception:  # another decorator has returned something that is not a generator
            with open_span(args, kwargs):
                return inner

    return call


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

    def resumed(self, for_item: bool) -> None:
        self._outside = current_span.get()
        current_span.set(self._inside)

    def yielded(self, item: Any) -> None:
        self.items += 1
        self._inside = current_span.get()
        current_span.set(self._outside)

    def ended(self, error: BaseException | None, result: object = None) -> None:
        current_span.set(self._outside)
        self._span.set(items=self.items, output=result)
        self._span._end(error)


_NO_STEPS = _Steps(NO_SPAN, None)


def _begin(open_span: Callable[[], Span], caller: Span | None) -> _Steps:
    span = open_span()
    try:
        if not span._emitter.is_on:
            return _Steps(span, caller)
        span._start(caller or enclosing_span())
        span._hold_in(sys._getframe(1))
        return _Steps(span, span)
    except Exception:
        span._emitter.count_loss()
        return _NO_STEPS
