"""tenacity's retries, as recovery chains."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast

from agents_devtools._base.wrappers import Function
from agents_devtools._patching.integration import Integration
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.hook import Hook
from agents_devtools._tracing.lifecycle import Recovery

F = TypeVar("F", bound=Callable[..., Any])


class _RetriedCall:
    """One call of the decorated function. It becomes a chain at its first retryable failure."""

    def __init__(
        self, integration: Integration, current: "ContextVar[_RetriedCall | None]"
    ) -> None:
        self._emitter = integration.emitter
        self._current = current
        self._outer = current.get()
        self._recovery: Recovery | None = None
        self._failure: str | BaseException | None = None

    def before(self, state: Any) -> None:
        if self._recovery is not None:
            self._recovery.attempt(self._failure)
            self._failure = None

    def after(self, state: Any) -> None:
        self._failure = state.outcome.exception() or "The result was rejected"
        if self._recovery is None:
            limit = _most_attempts(state.retry_object.stop)
            self._recovery = Recovery(self._emitter, self._failure, limit)
            self._recovery.attempt()  # tenacity counts the call that has just failed

    def before_sleep(self, state: Any) -> None:
        if self._recovery is not None:
            self._recovery.scheduled(float(state.next_action.sleep))

    def __enter__(self) -> None:
        self._current.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._current.set(self._outer)
        recovery, failure, self._failure = self._recovery, self._failure, None
        if recovery is None:
            return
        if error is not None and outcome_of(error) != "error":
            recovery.skipped("cancelled")
        elif failure is not None:  # even if a `retry_error_callback` gave a result
            recovery.exhausted(failure)
        elif error is not None:
            recovery.failed(error)
        else:
            recovery.completed()


def watch_retries(observability: Hook) -> Callable[[F], F]:
    """Decorate a function, above tenacity's `@retry`. Its own callbacks still run."""

    def decorate(function: F) -> F:
        if not observability._emitter.is_on:
            return function
        integration = Integration("tenacity", "tenacity", observability._emitter)
        try:
            return cast("F", _watched(integration, function))
        except Exception as error:
            integration.warn("Turned off, because the function has no @retry that fits", error)
            return function

    return decorate


def _watched(integration: Integration, function: Any) -> Function:
    current: ContextVar[_RetriedCall | None] = ContextVar("agents_devtools_retry", default=None)

    def chained(observe: Function, theirs: Function | None) -> Function:
        guarded = integration.guard(observe)

        def callback(state: Any) -> Any:
            if (call := current.get()) is not None:
                guarded(call, state)
            return None if theirs is None else theirs(state)

        async def async_callback(state: Any) -> Any:
            return await callback(state)

        # tenacity awaits a callback only if it is declared async.
        is_async = iscoroutinefunction(theirs) or iscoroutinefunction(type(theirs).__call__)
        return async_callback if is_async else callback

    retrying = function.retry
    names = ("before", "after", "before_sleep")
    callbacks = {
        name: chained(getattr(_RetriedCall, name), getattr(retrying, name)) for name in names
    }
    for name, callback in callbacks.items():
        setattr(retrying, name, callback)

    wrap = integration.around(
        lambda *_, **__: _RetriedCall(integration, current), is_async=iscoroutinefunction(function)
    )
    watched = wraps(function)(wrap(function))
    watched.__dict__ = function.__dict__  # before 9.2, each call sets `statistics` anew
    return watched


def _most_attempts(stop: Any) -> int | None:
    if type(stop).__name__ == "stop_any":
        return min(filter(None, map(_most_attempts, stop.stops)), default=None)
    return getattr(stop, "max_attempt_number", None)
