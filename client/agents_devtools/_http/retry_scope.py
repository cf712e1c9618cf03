"""The call of an SDK's method that the current request is made in."""

from contextvars import ContextVar
from typing import Any

from agents_devtools._patching.integration import Integration


class RetryScope:
    """One call of a method that may retry. Inside another, it leaves the calls to that one."""

    __slots__ = ("exchange", "has_asked", "integration", "is_open")

    def __init__(self, integration: Integration) -> None:
        self.integration = integration
        self.exchange: Any = None  # the latest call inside it
        self.has_asked = False  # the relay of a re-run, so a further request is a retry
        self.is_open = open_scope() is None
        if self.is_open:
            _scope.set(self)

    def close(self, error: BaseException | None) -> None:
        self.is_open = False
        exchange, self.exchange = self.exchange, None
        if exchange is not None:
            exchange.sdk_returned(error)


_scope: ContextVar[RetryScope | None] = ContextVar("agents_devtools_scope", default=None)
# What that relay has said of the request that is being sent.
marks: ContextVar[dict[str, Any] | None] = ContextVar("agents_devtools_marks", default=None)


def open_scope() -> RetryScope | None:
    scope = _scope.get()
    return scope if scope is not None and scope.is_open else None
