"""Spans and log records as plain values, whichever encoding they came in."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from agents_devtools_collector.sources.values import Object

# The kinds of span that answer another process.
SERVER, CONSUMER = 2, 5


class Origin(NamedTuple):
    resource: Object
    scope: str


class SpanEvent(NamedTuple):
    name: str
    nanos: int
    attributes: Object


@dataclass(slots=True)
class Span:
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


@dataclass(slots=True)
class LogRecord:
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
