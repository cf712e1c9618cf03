"""Spans and log records as plain values, whichever encoding they came in."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from agents_devtools_protocol.values import Object, as_text

# The kinds of span that answer another process.
SERVER, CONSUMER = 2, 5
SAYS_IF_REMOTE, PARENT_IS_REMOTE = 0x100, 0x200  # among a span's flags


class Origin:
    def __init__(self, resource: Object, scope: str) -> None:
        self.resource = resource
        self.scope = scope
        self.agent = as_text(resource.get("service.name")) or "unknown_service"
        self.name = as_text(resource.get("service.instance.id")) or "main"


class SpanEvent(NamedTuple):
    name: str
    nanos: int
    attributes: Object


class Span(Struct):
    origin: Origin
    trace_id: str
    span_id: str
    parent_id: str
    flags: int
    kind: int
    name: str
    start_nanos: int
    end_nanos: int
    has_failed: bool
    status_message: str
    attributes: Object
    events: list[SpanEvent]
    links: list[Object]
    dropped: tuple[int, int, int]  # the attributes, events and links that the sender left out


class LogRecord(Struct):
    origin: Origin
    trace_id: str
    span_id: str
    nanos: int
    event_name: str
    severity: int
    severity_text: str
    body: Any
    attributes: Object


class Rejected(NamedTuple):
    """One span or record that cannot be read."""

    cause: str


Record = Span | LogRecord | Rejected


def attempted(read: Callable[[], Record]) -> Record:
    try:
        return read()
    except (TypeError, ValueError, OverflowError) as error:
        return Rejected(str(error)[:200])
