"""Read one sender's requests and responses with the translator that the hook and the tap use.

`wire/exchange.cjs` of the npm package writes these entries. It sends bytes as Latin-1 text.
"""

from collections.abc import Callable
from functools import partial

from cachetools import FIFOCache
from msgspec import Struct, field, json

from agents_devtools_protocol import Envelope, Event
from agents_devtools_protocol.values import Object, envelope, known
from agents_devtools_protocol.wire.billed import watched_endpoint
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall, pending
from agents_devtools_protocol.wire.endpoints import polled_response
from agents_devtools_protocol.wire.headers import header_attributes
from agents_devtools_protocol.wire.vector_budget import VectorBudget

_MOST_OPEN, _MOST_FAILED = 10_000, 100
_LOST = {"status": "unknown", "error": "A part of this call did not reach the collector"}


class _Entry(Struct, rename="camel"):
    id: str
    # Of a request.
    method: str = ""
    url: str = ""
    query: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    span: Object = field(default_factory=dict)
    text: str | None = None
    bytes: str | None = None
    has_content: bool = True  # if not, the sender has taken the texts out of both bodies
    # Of a response.
    status: int = 0
    content_type: str = ""
    encoding: str = ""
    marks: Object | None = None
    # Of its chunks, and its end. `size` counts the bytes so far, and `offset` the earlier ones.
    chunks: list[tuple[float, str]] = field(default_factory=list)
    offset: int = 0
    size: int = 0
    run_id: str | None = None
    is_whole: bool = False
    error: str | None = None


class _Exchange(Struct):
    call: WireCall | None  # None if the request is no model call, or its bytes have a gap
    size: int = 0
    is_answered: bool = False


_decode = json.Decoder(_Entry).decode


class Exchanges:
    def __init__(self, commit: str | None, note_otel_span: Callable[[str, str], None]) -> None:
        """`note_otel_span` gets the id of an OpenTelemetry span, and that of the call in it."""
        self._commit, self._note_otel_span = commit, note_otel_span
        self.events: list[Envelope] = []  # for the caller to take
        self._open: FIFOCache[str, _Exchange] = FIFOCache(_MOST_OPEN)
        self._failed: FIFOCache[str, WireCall] = FIFOCache(_MOST_FAILED)  # a retry has the same id
        self._vectors = VectorBudget()

    def take(self, event: Event) -> None:
        """Raises DecodeError or ValueError if the entry is malformed."""
        entry, now = _decode(event.payload), event.timestamp
        if event.type == "wire:request":
            if isinstance(around := entry.span.get("otelSpanId"), str):
                self._note_otel_span(around, entry.id)
            self._open[entry.id] = _Exchange(self._begin(entry, event))
            return
        exchange = self._open.get(entry.id)
        if event.type == "wire:end":
            self._open.pop(entry.id, None)
            # Its request was dropped, or went to a collector that has stopped since.
            if exchange is None and _is_surely_a_call(entry.url):
                span = {"spanId": entry.id, "runId": entry.run_id, "kind": "llm"}
                self._report(event.agent, event.name, "span:end", span | _LOST, now)
        if exchange is None or (call := exchange.call) is None:
            return
        if entry.marks and not exchange.is_answered:
            call.mark(entry.marks)
        if event.type == "wire:response":
            exchange.is_answered = True
            call.answer(Head(entry.status, entry.content_type, entry.encoding))
        elif exchange.size != (entry.size if event.type == "wire:end" else entry.offset) or (
            entry.size and not exchange.is_answered
        ):
            exchange.call = None
            call.give_up(now, _LOST)
        elif event.type == "wire:chunks":
            exchange.size = entry.size
            call.feed([(at, text.encode("latin-1")) for at, text in entry.chunks])
        else:
            call.attempted(now, entry.is_whole, entry.error)
            call.end(now, {})
            if call.has_failed or not exchange.is_answered:  # an SDK aborts at its timeout
                self._failed[entry.id] = call

    def _begin(self, entry: _Entry, event: Event) -> WireCall | None:
        if (endpoint := watched_endpoint(entry.method, entry.url)) is None:
            return pending.get(polled_response(entry.method, entry.url) or "")
        if (call := self._failed.pop(entry.id, None)) is None:
            span = {"runId": entry.id} | known(entry.span) | {"spanId": entry.id}
            if "command" in span:
                span["commit"] = self._commit
            if not endpoint.is_conversation:
                span.pop("follows", None)
            report = partial(self._report, event.agent, event.name)
            call = WireCall(endpoint, span, report, entry.has_content, str)
            call.vectors = self._vectors
        body = None if entry.bytes is None else entry.bytes.encode("latin-1")
        body = body if entry.text is None else entry.text.encode()
        kept = header_attributes(f"{entry.url}?{entry.query}", entry.headers.get)
        call.send(body, event.timestamp, attributes=kept)
        return call if call.is_model_call else None

    def _report(
        self, agent: str | None, name: str | None, event_type: str, payload: Object, now: float
    ) -> None:
        self.events.append(envelope(event_type, agent, name, payload, now))


def _is_surely_a_call(url: str) -> bool:
    endpoint = watched_endpoint("POST", url)
    return endpoint is not None and (bool(endpoint.api_for(None)) or url.endswith("/v1/messages"))
