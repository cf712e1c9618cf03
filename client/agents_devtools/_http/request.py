"""An HTTP request in the one form that both watching and replay read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Header = Callable[[str], Any]  # looks up a header by its name in lower case

# In a replay, what the relay said about the request being sent. Watching adds it to the span.
replay_marks: ContextVar[dict[str, Any] | None] = ContextVar("agents_devtools_marks", default=None)

# The model call being sent. One library may send through another, which must not count it again.
sending: ContextVar[Any] = ContextVar("agents_devtools_sending", default=None)

# The relay has decided on the request being sent, so a library beneath must not ask again.
is_decided: ContextVar[bool] = ContextVar("agents_devtools_is_decided", default=False)


class Request:
    """`body` is None for a stream or a file, because reading it would use it up."""

    __slots__ = ("body", "header", "method", "url")

    def __init__(self, method: str, url: str, body: object, header: Header) -> None:
        self.method, self.url, self.header = method, url, header
        body = body.encode(errors="replace") if isinstance(body, str) else body
        self.body = bytes(body) if isinstance(body, (bytes, bytearray)) else None


def header_in(pairs: Iterable[tuple[str, Any]]) -> Header:
    return {name.lower(): value for name, value in pairs}.get


@contextmanager
def deciding_no_more() -> Iterator[None]:
    token = is_decided.set(True)
    try:
        yield
    finally:
        is_decided.reset(token)


def is_held(ticket: object) -> bool:
    """Whether `--break` holds the call. Waiting for it then gives the real ticket."""
    return hasattr(ticket, "wait")
