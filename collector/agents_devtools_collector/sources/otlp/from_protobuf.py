"""Read OTLP's protobuf encoding."""

import base64
from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from agents_devtools_collector.base.errors import InputError
from agents_devtools_protocol.otel.records import LogRecord, Origin, Record, Span, SpanEvent
from agents_devtools_protocol.values import Object

_ERROR = trace_pb2.Status.STATUS_CODE_ERROR


def read_traces(body: bytes) -> Iterator[Record]:
    """Raises InputError if `body` cannot be decoded."""
    for resource in _parse(trace_service_pb2.ExportTraceServiceRequest, body).resource_spans:
        described = _attributes(resource.resource.attributes)
        for scope in resource.scope_spans:
            origin = Origin(described, scope.scope.name)
            for span in scope.spans:
                yield _span(origin, span)


def _span(origin: Origin, span: trace_pb2.Span) -> Span:
    status = span.status
    return Span(
        origin,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.flags,
        span.kind,
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        status.code == _ERROR,
        status.message,
        _attributes(span.attributes),
        list(map(_event, span.events)) if span.events else [],
        list(map(_link, span.links)) if span.links else [],
        (span.dropped_attributes_count, span.dropped_events_count, span.dropped_links_count),
    )


def _event(event: trace_pb2.Span.Event) -> SpanEvent:
    return SpanEvent(event.name, event.time_unix_nano, _attributes(event.attributes))


def _link(to: trace_pb2.Span.Link) -> Object:
    return {"traceId": to.trace_id.hex(), "spanId": to.span_id.hex()} | _attributes(to.attributes)


def read_logs(body: bytes) -> Iterator[Record]:
    """Raises InputError if `body` cannot be decoded."""
    for resource in _parse(logs_service_pb2.ExportLogsServiceRequest, body).resource_logs:
        described = _attributes(resource.resource.attributes)
        for scope in resource.scope_logs:
            origin = Origin(described, scope.scope.name)
            for record in scope.log_records:
                yield LogRecord(
                    origin,
                    record.trace_id.hex(),
                    record.span_id.hex(),
                    record.time_unix_nano or record.observed_time_unix_nano,
                    _event_name(record),
                    record.severity_number,
                    record.severity_text,
                    _value(record.body),
                    _attributes(record.attributes),
                )


def partial_success(rejected: int, message: str) -> bytes:
    """Encode a reply for traces or for logs, which use the same field numbers."""
    reply = trace_service_pb2.ExportTraceServiceResponse()
    reply.partial_success.rejected_spans = rejected
    reply.partial_success.error_message = message
    return reply.SerializeToString()


def error_status(message: str) -> bytes:
    """Encode a google.rpc.Status. A span status will do: its message is also field 2."""
    return trace_pb2.Status(message=message).SerializeToString()


def _parse(kind: Any, body: bytes) -> Any:
    try:
        return kind.FromString(body)
    except DecodeError as error:
        raise InputError(f"The body is not OTLP protobuf: {error}") from None


def _attributes(pairs: Sequence[KeyValue]) -> Object:
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value)
        for pair in pairs[:]  # iterating over the field itself ends in a costly exception
    }


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if kind == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    if kind == "double_value" and not isfinite(value.double_value):
        return str(value.double_value).replace("nan", "NaN").replace("inf", "Infinity")
    return getattr(value, kind) if kind else None


def _event_name(record: Any) -> str:
    """Read `event_name`, which is an unknown field if the agent pins opentelemetry-proto < 1.35."""
    if hasattr(record, "event_name"):
        return str(record.event_name)
    fields: Any = UnknownFieldSet(record)
    names = (field.data for field in fields if (field.field_number, field.wire_type) == (12, 2))
    return next(names, b"").decode(errors="replace")
