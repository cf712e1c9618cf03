"""Count a Node program's model call once, if the program also exports it by OpenTelemetry.

The hook names the OpenTelemetry span that was active at the call. That span and those above it
are kept as steps, without the usage that they repeat.
"""

from contextlib import suppress

from cachetools import FIFOCache
from msgspec import DecodeError, Raw, json

from agents_devtools_collector.conversation.payloads import read_payload
from agents_devtools_protocol import Envelope, Event
from agents_devtools_protocol.lenient_json import decode_json, raw_members
from agents_devtools_protocol.values import as_object

_USAGE = ("inputTokens", "outputTokens", "cachedTokens", "costUsd")


class OtelCopies:
    def __init__(self) -> None:
        self._calls: FIFOCache[str, str] = FIFOCache(50_000)  # by the id of a span around one

    def note(self, span_id: str, call_id: str) -> None:
        self._calls[span_id] = call_id

    def apply(self, envelopes: list[Envelope]) -> None:
        """For a batch of OTLP, which is changed in place."""
        if not self._calls:
            return
        spans: dict[str, tuple[Event, str | None]] = {}
        for event in (one.event for one in envelopes):
            if type(event) is Event and event.type == "span:end":
                with suppress(DecodeError, RecursionError):
                    span = read_payload(event.payload)
                    spans[span.span_id] = event, span.parent_id
        around = [one for one in spans if one in self._calls]
        while around:
            if found := spans.pop(span_id := around.pop(), None):
                event, parent_id = found
                _take_usage_out(event, call := self._calls.get(span_id, ""))
                if parent_id:
                    self._calls[parent_id] = call
                    around.append(parent_id)


def _take_usage_out(event: Event, call: str) -> None:
    fields = raw_members(event.payload)
    is_call = bytes(fields.get("kind", b"")) == b'"llm"'
    if is_call or not fields.keys().isdisjoint(_USAGE):
        attributes = as_object(decode_json(fields.get("attributes", b"{}")))
        kept = {name: value for name, value in fields.items() if name not in _USAGE}
        changes = {"attributes": attributes | {"usage_counted_in": call}}
        event.payload = Raw(json.encode(kept | changes | ({"kind": "step"} if is_call else {})))
