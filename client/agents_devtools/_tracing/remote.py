"""Continue a trace from another process, using the W3C `traceparent`."""

import os
from contextvars import Token

from agents_devtools._tracing.span import (
    RemoteSpan,
    Span,
    current_span,
    enclosing_span,
    span_finders,
)

_inherited: Span | None = None  # the span that TRACEPARENT names


def current_traceparent() -> str:
    from agents_devtools_protocol import traceparent  # its pattern takes time to compile

    span = enclosing_span()
    return traceparent.write(span.run_id, span.span_id) if span else ""


def remote_span(header: object) -> Span | None:
    from agents_devtools_protocol import traceparent

    return RemoteSpan._with_ids(*ids) if (ids := traceparent.read(header)) else None


class Continued:
    """While entered, work is part of the span that the header names. Never raises."""

    def __init__(self, header: object) -> None:
        self._header = header
        self._token: Token[Span | None] | None = None

    def __enter__(self) -> None:
        try:
            if self._header and (span := remote_span(self._header)):
                self._token = current_span.set(span)
        except Exception:
            pass

    def __exit__(self, *outcome: object) -> None:
        token, self._token = self._token, None
        try:
            if token is not None:
                current_span.reset(token)
        except ValueError:  # a generator was resumed in another context
            pass


def continue_from_environment() -> None:
    """Put all the work of this process under the span that TRACEPARENT names."""
    global _inherited
    header = os.environ.get("TRACEPARENT")
    if header and _inherited is None and (_inherited := remote_span(header)):
        span_finders.insert(0, lambda: None if current_span.get() else _inherited)
