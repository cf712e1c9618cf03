"""Mark where an SDK's method begins and ends, so that its retries become one span."""

from contextvars import ContextVar
from functools import partial
from typing import Any

from agents_devtools._patching.integration import Integration


class RetryScope:
    """One call of a method that may retry. When scopes nest, only the outermost is open."""

    __slots__ = ("exchange", "has_asked_relay", "integration", "is_open")

    def __init__(self, integration: Integration, /, *_: Any, **__: Any) -> None:
        self.integration = integration
        self.exchange: Any = None  # the latest model call made in this scope
        self.has_asked_relay = False  # in a replay, every request after the first is a retry
        self.is_open: bool = (outer := _scope.get()) is None or not outer.is_open

    def __enter__(self) -> None:
        if self.is_open:
            _scope.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.is_open = False
        exchange, self.exchange = self.exchange, None
        if exchange is not None and (error is not None or exchange.may_retry):
            self.integration.guard(exchange.sdk_returned)(error)


_scope: ContextVar[RetryScope | None] = ContextVar("agents_devtools_scope", default=None)


def open_scope() -> RetryScope | None:
    scope = _scope.get()
    return scope if scope is not None and scope.is_open else None


def watch_retry_loop(integration: Integration, owner: type, name: str) -> None:
    """Open a scope around each call of the method."""
    integration.patch(owner, name, integration.around(partial(RetryScope, integration)))
