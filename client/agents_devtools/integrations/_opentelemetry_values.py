"""Translate an SDK span by way of an OTLP record, and filter out what must not be sent."""

import re
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from agents_devtools.integrations._messages import SECRET_NAME
from agents_devtools.integrations._opentelemetry_scopes import implied_attributes
from agents_devtools_protocol.otel.records import (
    PARENT_IS_REMOTE,
    SAYS_IF_REMOTE,
    Origin,
    Span,
    SpanEvent,
)
from agents_devtools_protocol.otel.translate import span_fields
from agents_devtools_protocol.values import Object, known

_MOST_ORIGINS = 64
_SECRET = re.compile(rf"{SECRET_NAME}|url\.query|invocation_parameters")
_is_secret = lru_cache(maxsize=1_024)(_SECRET.search)
_URL_SECRETS = re.compile(r"(?<=://)[^/@]*@|\?.*")
_WITHOUT_CONTENT = (
    "provider", "host", "finish_reason", "reasoning_tokens", "cache_write_tokens", "service_tier",
    "speed", "tool_call_id",
)  # fmt: skip
_FIELDS = {
    "input": "input", "output": "output", "model": "model", "conversationId": "conversation_id",
    "inputTokens": "input_tokens", "outputTokens": "output_tokens", "cachedTokens": "cached_tokens",
    "costUsd": "cost_usd",
}  # fmt: skip
_TAKEN = frozenset(
    {*_FIELDS.values(), "status", "error", "name", "kind", "parent", "prepare", "content"}
)


_origins: dict[tuple[int, str], tuple[object, Origin]] = {}  # each with its resource, by its id


def translated(span: Any, attributes: Object) -> Object:
    """This consumes `attributes`, which are from `attributes_of`."""
    context, parent, status = span.context, span.parent, span.status
    record = Span(
        _origin_of(span.resource, span.instrumentation_scope.name),
        f"{context.trace_id:032x}",
        f"{context.span_id:016x}",
        f"{parent.span_id:016x}" if parent else "",
        SAYS_IF_REMOTE | (PARENT_IS_REMOTE if parent and parent.is_remote else 0),
        0,  # the kind would only tell whether the parent is remote
        span.name,
        span.start_time or 0,
        span.end_time or 0,
        False,
        "",
        attributes,
        [],
        [],
        (span.dropped_attributes, span.dropped_events, span.dropped_links),
    )
    if not status.is_ok:
        record.has_failed, record.status_message = True, status.description or ""
    for event in span.events:
        record.events.append(SpanEvent(event.name, event.timestamp, _plain(event.attributes)))
    for link in span.links:
        ids = {"traceId": f"{link.context.trace_id:032x}", "spanId": f"{link.context.span_id:016x}"}
        record.links.append(ids)
    fields = known(span_fields(record))
    if not record.origin.resource:
        fields["attributes"].pop("otel.resource", None)
    return fields


def is_bare(span: Any) -> bool:
    """Whether it has nothing to tell but its name and attributes."""
    dropped = span.dropped_attributes or span.dropped_events or span.dropped_links
    return bool(span.status.is_ok) and not (span.events or span.links or dropped)


def _origin_of(resource: Any, scope: str) -> Origin:
    """A resource never changes, and a program has few."""
    if (kept := _origins.get(key := (id(resource), scope))) is None:
        if len(_origins) >= _MOST_ORIGINS:
            _origins.clear()
        kept = _origins[key] = resource, Origin(_plain(resource.attributes), scope)
    return kept[1]


def attributes_of(span: Any, scope: str) -> Object:
    return implied_attributes(scope, span.name) | _plain(span.attributes)


def _plain(attributes: Any) -> Object:
    # The SDK's mapping copies itself much faster than it can be read.
    is_view = type(attributes) is MappingProxyType
    plain = dict(attributes.copy() if is_view else attributes or ())
    if tuple in map(type, plain.values()):
        return {key: list(one) if type(one) is tuple else one for key, one in plain.items()}
    return plain


def arguments(fields: Object, with_content: bool) -> Object:
    """The arguments for `Span.set`, without attributes that may hold an API key."""
    given = {}
    for key, value in fields["attributes"].items():
        if key in _WITHOUT_CONTENT or (with_content and not _is_secret(key)):
            if type(value) is str and ("url" in key or key == "http.target"):
                value = _URL_SECRETS.sub("", value)
            given[f"otel.{key}" if key in _TAKEN else key] = value
    for key in filter(_FIELDS.__contains__, fields):
        given[_FIELDS[key]] = fields[key]
    return given
