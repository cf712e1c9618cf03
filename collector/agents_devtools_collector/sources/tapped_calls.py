"""Read the model calls that pass through the tap."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from functools import partial

from agents_devtools_collector.conversation.calls import TAP
from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_protocol import limits, traceparent
from agents_devtools_protocol.values import Object, envelope, known
from agents_devtools_protocol.wire import keys
from agents_devtools_protocol.wire.billed import watched_endpoint
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall, pending
from agents_devtools_protocol.wire.endpoints import polled_response
from agents_devtools_protocol.wire.headers import header_attributes
from agents_devtools_protocol.wire.retries import Retries
from agents_devtools_protocol.wire.sockets import unread_span


class TappedCalls:
    """The model calls to one server. `store` gets their events."""

    def __init__(self, name: str, store: Callable[[ParsedBatch], None]) -> None:
        self._name, self._store = name, store
        self._failed: Retries[WireCall] = Retries()
        self._chunks = _Chunks()

    def begin(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str]
    ) -> "Tapped | None":
        self._chunks.read()  # they may end the call that this one continues
        if (endpoint := watched_endpoint(method, url.partition("?")[0])) is None:
            polled = pending.get(polled_response(method, url) or "")
            return Tapped(polled, self._chunks, lambda: None) if polled else None
        hide = partial(keys.without, keys.used_by(url, headers.get))
        call = self._failed.retried(endpoint.url, body, headers.get) or WireCall(
            endpoint, _ids(headers), self._report, True, hide
        )
        call.send(body, _now(), attributes=header_attributes(url, headers.get))
        if not call.is_model_call:
            return None
        return Tapped(call, self._chunks, partial(self._failed.remember, endpoint.url, body, call))

    def begin_unread(self, url: str, headers: Mapping[str, str]) -> Callable[[str | None], None]:
        """Start the span of a socket that is not read. The result ends it, given any error."""
        name, model, attributes = unread_span(url)
        span, began = _ids(headers) | known({"name": name, "kind": "llm", "model": model}), _now()
        self._report("span:start", span | {"attributes": attributes}, began)

        def end(error: str | None) -> None:
            ending: Object = {"status": "error" if error else "ok", "error": error}
            ending |= {"durationMs": round(_now() - began, 3)}
            self._report("span:end", span | known(ending), _now())

        return end

    def _report(self, event_type: str, payload: Object, now: float) -> None:
        self._store(ParsedBatch([envelope(event_type, TAP, self._name, payload, now)]))


class _Chunks:
    """Gathers each call's chunks for a moment, so that they make one delta."""

    def __init__(self) -> None:
        self._unread: dict[WireCall, list[tuple[float, bytes]]] = {}
        self._has_timer = False

    def add(self, call: WireCall, chunk: bytes) -> None:
        self._unread.setdefault(call, []).append((_now(), chunk))
        if not self._has_timer:
            self._has_timer = True
            asyncio.get_running_loop().call_later(limits.DELTA_SECONDS, self._tick)

    def read(self, only: WireCall | None = None) -> None:
        for call in [only] if only else list(self._unread):
            call.feed(self._unread.pop(call, []))

    def _tick(self) -> None:
        self._has_timer = False
        self.read()


class Tapped:
    """One request and its response."""

    def __init__(self, call: WireCall, chunks: _Chunks, on_failure: Callable[[], None]) -> None:
        self._call, self._chunks, self._on_failure = call, chunks, on_failure
        self._is_success = False

    def mark(self, marks: Object) -> None:
        self._call.mark(marks)

    def answered(self, status: int, content_type: str, encoding: str = "") -> None:
        self._is_success = 200 <= status < 300
        self._call.answer(Head(status, content_type, encoding))

    def feed(self, chunk: bytes) -> None:
        self._chunks.add(self._call, chunk)

    def end(self, is_whole: bool, error: str | None = None) -> None:
        self._chunks.read(self._call)
        self._call.attempted(_now(), is_whole, error)
        self._call.end(_now(), {})
        if not (self._is_success and is_whole):
            self._on_failure()


def _ids(headers: Mapping[str, str]) -> Object:
    span_id = os.urandom(8).hex()
    ids: Object = {"spanId": span_id, "runId": span_id}
    if remote := traceparent.read(headers.get("traceparent")):
        ids |= {"runId": remote[0], "parentId": remote[1], "remoteParent": True}
    return ids


def _now() -> float:
    return round(time.time() * 1000, 3)
