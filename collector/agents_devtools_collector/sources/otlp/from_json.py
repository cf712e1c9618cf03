"""Read OTLP's JSON encoding, and the looser forms that protobuf's own JSON printers give."""

import base64
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from math import isfinite
from typing import Any

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.store.entries import Fields
from agents_devtools_protocol.otel.records import (
    CONSUMER,
    SERVER,
    LogRecord,
    Origin,
    Record,
    Rejected,
    Span,
    SpanEvent,
    attempted,
)
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text

_SIGNALS = ("resourceSpans", "resource_spans", "resourceLogs", "resource_logs")
_HAS_SCOPES = re.compile(rb'"(?:scope|instrumentation_?[lL]ibrary)_?[sS]pans"').search
METRICS_KEYS = frozenset({"resourceMetrics", "resource_metrics"})

_SPAN_KINDS = {
    "2": SERVER,
    "SPAN_KIND_SERVER": SERVER,
    "5": CONSUMER,
    "SPAN_KIND_CONSUMER": CONSUMER,
}
_VALUE_KINDS = frozenset(
    kind + ending
    for kind in ("string", "bool", "int", "double", "array", "kvlist", "bytes")
    for ending in ("Value", "_value")
)
_HEX = re.compile(r"(?:[0-9a-fA-F]{16}){1,2}")


def is_document(fields: Fields) -> bool:
    """Grafana Tempo calls its list `batches`. So do other programs, so its content is checked."""
    is_tempos = "batches" in fields and bool(_HAS_SCOPES(fields["batches"]))
    return is_tempos or not fields.keys().isdisjoint(_SIGNALS)


def read_document(document: Any) -> Iterator[Record]:
    """Yield every span and log record of a request. Raises InputError if it is malformed."""
    if not isinstance(document, dict):
        raise InputError("The body is not an OTLP request: it is not a JSON object.")
    spans = _list(document, "resourceSpans") + _list(document, "batches")
    yield from _read(spans, ("scopeSpans", "instrumentationLibrarySpans"), "spans", _span)
    yield from _read(_list(document, "resourceLogs"), ("scopeLogs",), "logRecords", _log_record)


def _read(
    resources: list[Any],
    scope_keys: tuple[str, ...],
    key: str,
    read: Callable[[Origin, Object], Record],
) -> Iterator[Record]:
    for resource in resources:
        described = _attributes(_get(as_object(resource), "resource"))
        for scope in (one for name in scope_keys for one in _list(resource, name)):
            origin = Origin(
                described, as_text(as_object(as_object(scope).get("scope")).get("name"))
            )
            for item in _list(scope, key):
                if isinstance(item, dict):
                    yield attempted(partial(read, origin, item))
                else:
                    yield Rejected("it is not a JSON object")


def _span(origin: Origin, span: Object) -> Span:
    status = as_object(span.get("status"))
    return Span(
        origin,
        _id(span, "traceId"),
        _id(span, "spanId"),
        _id(span, "parentSpanId"),
        _integer(span, "flags"),
        _SPAN_KINDS.get(as_text(span.get("kind")), 0),
        as_text(span.get("name")),
        _integer(span, "startTimeUnixNano"),
        _integer(span, "endTimeUnixNano"),
        status.get("code") in (2, "2", "STATUS_CODE_ERROR"),
        as_text(status.get("message")),
        _attributes(span),
        [
            SpanEvent(
                as_text(event.get("name")), _integer(event, "timeUnixNano"), _attributes(event)
            )
            for event in as_objects(span.get("events"))
        ],
        [
            {key: _optional_id(link, key) for key in ("traceId", "spanId")} | _attributes(link)
            for link in as_objects(span.get("links"))
        ],
        (
            _integer(span, "droppedAttributesCount"),
            _integer(span, "droppedEventsCount"),
            _integer(span, "droppedLinksCount"),
        ),
    )


def _log_record(origin: Origin, record: Object) -> LogRecord:
    severity = _get(record, "severityNumber")
    is_named = isinstance(severity, str) and not severity.isdigit()
    return LogRecord(
        origin,
        _optional_id(record, "traceId"),
        _optional_id(record, "spanId"),
        _integer(record, "timeUnixNano") or _integer(record, "observedTimeUnixNano"),
        as_text(_get(record, "eventName")),
        0 if is_named else _integer(record, "severityNumber"),
        severity.removeprefix("SEVERITY_NUMBER_")
        if is_named
        else as_text(_get(record, "severityText")),
        _value(record.get("body")),
        _attributes(record),
    )


@cache
def _snake(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


def _get(fields: Object, key: str) -> Any:
    return fields[key] if key in fields else fields.get(_snake(key))


def _list(fields: Any, key: str) -> list[Any]:
    value = _get(fields, key) if isinstance(fields, dict) else fields
    if not isinstance(fields, dict) or not isinstance(value, list | None):
        raise InputError(
            f"The body is not an OTLP request: expected an object with a list `{key}`."
        )
    return value or []


def _integer(fields: Object, key: str) -> int:
    value = _get(fields, key) or 0
    try:
        return int(value) if not isinstance(value, str) or value.isdigit() else int(float(value))
    except (TypeError, ValueError):
        raise ValueError(f"`{key}` is not a number") from None


def _id(fields: Object, key: str) -> str:
    value = as_text(_get(fields, key))
    if not value or _HEX.fullmatch(value):
        return value.lower()
    try:
        return base64.b64decode(value, validate=True).hex()
    except ValueError:
        raise ValueError(f"`{key}` is not hexadecimal") from None


def _optional_id(fields: Object, key: str) -> str:
    """Return the id, or "" if it is invalid."""
    try:
        return _id(fields, key)
    except ValueError:
        return ""


def _attributes(holder: Any, key: str = "attributes") -> Object:
    pairs = as_objects(as_object(holder).get(key))
    return {as_text(pair.get("key")): _value(pair.get("value")) for pair in pairs}


def _value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    # Unknown fields are to be ignored, and some printers spell out the other kinds as null.
    for kind, content in value.items():
        if content is not None and kind in _VALUE_KINDS:
            break
    else:
        return None
    if kind.startswith("array"):
        return [_value(item) for item in as_objects(as_object(content).get("values"))]
    if kind.startswith("kvlist"):
        return _attributes(content, "values")
    if isinstance(content, str) and kind.startswith(("int", "double")):
        try:
            number = int(content) if kind.startswith("int") else float(content)
            return number if isfinite(number) else content
        except (ValueError, OverflowError):
            pass
    return content
