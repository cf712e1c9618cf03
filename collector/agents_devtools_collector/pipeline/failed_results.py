"""Mark a span as failed if its result says so: a model call before inference, and a tool after."""

import re
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Raw, Struct, json

from agents_devtools_collector.conversation.tool_failure import FROM_RESULT, failure_in
from agents_devtools_collector.store.survey import surveyed
from agents_devtools_protocol import Envelope, Event
from agents_devtools_protocol.lenient_json import decode_json, raw_members
from agents_devtools_protocol.providers.common import FROM_FINISH_REASON, failure_of
from agents_devtools_protocol.values import Object, as_object, known

_TOOLS_REMEMBERED = 10_000
_READ = frozenset({"span:end", "span:update"})
_ENDS_ODDLY = re.compile(rb'"finish_reason": ?"(?!stop"|tool_calls"|length")').search
_MAY_HOLD_AN_ERROR = re.compile(rb'["{]|\[\s*{').match  # a text, an object or a message's parts


class _Span(Struct, rename="camel", gc=False):
    span_id: Any = None
    kind: Any = None
    status: Any = None
    error: Any = None
    timed: Any = None
    inferred: Any = None
    output: Raw = Raw()
    attributes: Raw = Raw()


_read_span = json.Decoder(_Span).decode


def with_failed_generations(envelopes: list[Envelope]) -> list[Envelope]:
    """Mark, in place, the model calls whose finish reason is a failure. A framework, OpenTelemetry
    or the user's own span may have called them `ok`."""
    if _are_recorded(envelopes):
        return envelopes
    survey, has_changed = surveyed(envelopes), False
    for event in [one.event for one in survey.may_hold('finish_reason"') if one.seq is None]:
        if type(event) is Event and event.type == "span:end" and _ENDS_ODDLY(event.payload):
            payload = event.payload
            with suppress(DecodeError, RecursionError, UnicodeError):  # the views cannot read it
                _judge_generation(event)
            has_changed |= event.payload is not payload
    return survey.copy() if has_changed else survey


def _judge_generation(event: Event) -> None:
    span = _read_span(event.payload)
    if span.kind in ("llm", None) and span.status in ("ok", None) and not span.error:
        reason = as_object(decode_json(span.attributes or b"{}")).get("finish_reason")
        if error := failure_of(reason):
            _fail(event, span, {"status": "error", "error": error}, FROM_FINISH_REASON)


class FailedResults:
    """For one thread at a time."""

    def __init__(self) -> None:
        # The `timed` of each tool that ended with no result, which the next model call may bring.
        self._without_result: dict[str, Any] = {}

    def apply(self, envelopes: list[Envelope]) -> list[Envelope]:
        """Mark the failed tools in place. Numbered events are of a recording, and do not change."""
        if _are_recorded(envelopes):
            return envelopes
        survey, has_changed = surveyed(envelopes), False
        # The update that brings a tool's result need not say that it is of a tool.
        for envelope in survey if "span:update" in survey.types else survey.may_hold('tool"'):
            event = envelope.event
            if type(event) is Event and event.type in _READ and envelope.seq is None:
                payload = event.payload
                try:
                    self._judge(event)
                except (DecodeError, RecursionError, UnicodeError):
                    continue  # no span that the views could read
                has_changed |= event.payload is not payload
        return survey.copy() if has_changed else survey

    def _judge(self, event: Event) -> None:
        span = _read_span(event.payload)
        if span.kind != "tool" and not (self._without_result and span.output):
            return
        # Inference has judged its own tools.
        if span.status not in ("ok", None) or span.error or span.inferred:
            return
        span_id, changes = str(span.span_id), {}
        if event.type == "span:update" and span_id in self._without_result:
            changes = known({"timed": self._without_result[span_id]})  # it replaces the ending
        elif event.type == "span:update" or span.kind != "tool":
            return
        if not span.output:
            self._without_result[span_id] = span.timed
            if len(self._without_result) > _TOOLS_REMEMBERED:
                del self._without_result[next(iter(self._without_result))]
        elif _MAY_HOLD_AN_ERROR(span.output) and (
            error := failure_in({"content": str(span.output, "utf-8")})
        ):
            _fail(event, span, changes | {"status": "error", "error": error}, FROM_RESULT)


def _are_recorded(envelopes: list[Envelope]) -> bool:
    return None not in [one.seq for one in envelopes]


def _fail(event: Event, span: _Span, changes: Object, mark: Object) -> None:
    attributes = raw_members(span.attributes) if bytes(span.attributes)[:1] == b"{" else {}
    # A sender that says `is_error: false` knows better than the result's text.
    if decode_json(attributes.get("is_error", b"null")) is not False:
        changes["attributes"] = attributes | mark
        event.payload = Raw(json.encode(raw_members(event.payload) | changes))
