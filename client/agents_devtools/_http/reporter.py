"""Have the transport's thread parse a model call and report it."""

from collections import deque
from collections.abc import Callable
from functools import partial
from time import time
from typing import Any

from msgspec import json
from msgspec.structs import replace

from agents_devtools._delivery.emitter import Emitter
from agents_devtools._program.tool_wait import ToolWait
from agents_devtools._stacks.holders import Holder
from agents_devtools._tracing import process
from agents_devtools._tracing.exceptions import outcome_of
from agents_devtools._tracing.span import RemoteSpan, Span, last_call
from agents_devtools._values.encoding import without_keys
from agents_devtools_protocol.values import Object
from agents_devtools_protocol.wire.body import Head
from agents_devtools_protocol.wire.call import WireCall, pending
from agents_devtools_protocol.wire.endpoints import Endpoint

Chunks = deque[tuple[float, bytes]]
# When an attempt ended, its response, whether that was read to the end, and its error.
_Attempt = tuple[float, Head | None, Chunks, bool, str | None]

_SET_BY_THE_USER = (
    "spanId", "runId", "parentId", "name", "kind", "conversationId", "status", "error",
    "durationMs", "location",
)  # fmt: skip


class Reporter:
    """Each method queues a job and returns. If the hook has a `base`, the job runs at once."""

    _attempt: _Attempt | None = None  # it has ended, and goes with the next job
    _attempt_size = 0

    def __init__(self, emitter: Emitter, response_id: str) -> None:
        """For a request that asks after this background response."""
        self._emitter, self._response_id = emitter, response_id

    def mark(self, marks: Object) -> None:
        self._later(lambda call, _: call.mark(marks))

    def feed(self, head: Head | None, chunks: Chunks) -> None:
        self._later(lambda call, _: _feed(call, head, chunks))

    def attempted(
        self,
        head: Head | None,
        chunks: Chunks,
        size: int,
        is_whole: bool,
        error: BaseException | None,
    ) -> None:
        """This queues nothing, since `end` nearly always follows. Call `flush` after that."""
        why = self._emitter.describe(error) if error and outcome_of(error) == "error" else None
        self._attempt, self._attempt_size = (time() * 1000, head, chunks, is_whole, why), size

    def flush(self) -> None:
        if self._attempt is not None:
            self._later(lambda *_: None)

    def may_be_retried(self) -> None:
        self._later(lambda call, _: call.may_be_retried(), is_event=True)

    def end(self, payload: Any = None) -> None:
        """`payload` is the span's own `span:end` payload, if it has one."""
        self._later(partial(_end, payload and replace(payload)), 0, True)

    def _later(
        self, job: Callable[[WireCall, float], None], size: int = 0, is_event: bool = False
    ) -> None:
        attempt, self._attempt = self._attempt, None
        size += self._attempt_size if attempt else 0
        self._emitter.defer(partial(self._run, attempt, job, time() * 1000), size, is_event)

    def _run(
        self, attempt: _Attempt | None, job: Callable[[WireCall, float], None], now: float
    ) -> None:
        if (call := self._find()) is None:
            return
        if attempt is not None:
            at, head, chunks, is_whole, why = attempt
            _feed(call, head, chunks)
            call.attempted(at, is_whole, why)
        job(call, now)
        if call.is_pending:
            self._emitter.open_work.add(call.span["spanId"])
        elif call.is_over:
            self._emitter.open_work.discard(call.span["spanId"])

    def _find(self) -> WireCall | None:
        return pending.get(self._response_id)


class CallReporter(Reporter):
    """It notes only what may have changed by the time of its first job."""

    _call: WireCall | None = None
    _user_span: Span | None = None  # an `llm` span that the user has put around the call
    _user_model: Any = None
    _follows: str | None = None
    tool_wait: ToolWait | None = None

    def __init__(self, span: Span, endpoint: Endpoint, is_named: bool, holder: Holder) -> None:
        self._emitter, self._span, self.endpoint = span._emitter, span, endpoint
        outer = span._outer
        self._named = span._payload if is_named else None
        self._is_outermost = outer is None or type(outer) is RemoteSpan
        self.call_id = span.span_id
        if type(outer) is Span and outer._kind == "llm" and not is_named:
            self._user_span, self._user_model = outer, outer._payload.model
            self.call_id = outer.span_id  # the call will likely take that span's id
        if endpoint.is_conversation:
            if self._is_outermost or not is_named:
                self._follows = last_call.get() or ""
            if self._is_outermost and self._emitter.transport is not None:
                self.tool_wait = ToolWait(span, holder)
            last_call.set(self.call_id)

    def send(self, body: bytes | None, attributes: Object) -> None:
        has_base = self._emitter.base is not None
        self._later(
            lambda call, now: call.send(body, now, has_base, attributes), len(body or b""), True
        )

    def _find(self) -> WireCall:
        if self._call is None:
            emitter, span, outer = self._emitter, self._span, self._span._outer
            ids: Object = {"spanId": span.span_id, "runId": span.run_id}
            ids |= {"parentId": outer and outer.span_id, "location": span._location}
            if self._is_outermost:
                ids |= {"remoteParent": outer is not None or None, "commit": process.commit()}
                ids["command"] = process.command(emitter.captures_content)
            if (named := self._named) is not None:  # its parent may be OpenTelemetry's
                ids |= {"parentId": named.parent_id, "remoteParent": named.remote_parent}
                ids |= {"name": named.name, "kind": "llm", "announced": True}
            if self._follows is not None:
                ids["follows"] = self._follows
            sink = _EventSink(emitter, ids, self._user_span, self._user_model, self.tool_wait)
            self._call = WireCall(self.endpoint, ids, sink, emitter.captures_content, without_keys)
        return self._call


def _end(payload: Any, call: WireCall, now: float) -> None:
    ending: Object = {}
    if payload is not None:
        ending = json.decode(json.encode(payload))
        del ending["spanId"], ending["name"], ending["kind"]
    call.end(now, ending)


def _feed(call: WireCall, head: Head | None, chunks: Chunks) -> None:
    if head is not None:
        call.answer(head)
    while chunks:
        call.feed([chunks.popleft() for _ in range(len(chunks))])


class _EventSink:
    """Sends a call's events. If the user wrapped the call in an `llm` span, they become updates
    that only fill in what that span leaves out."""

    def __init__(
        self, emitter: Emitter, ids: Object, user_span: Any, model: Any, tool_wait: ToolWait | None
    ) -> None:
        self._emitter = emitter
        self._tool_wait = tool_wait
        self._ids = ids
        self._own_id = ids["spanId"]
        self._user_span, self._model = user_span, model
        self._is_joined = False

    def __call__(self, event_type: str, payload: Object, now: float) -> None:
        if event_type == "span:start" and self._user_span is not None and not self._is_joined:
            self._join(payload)
        if self._is_joined and payload.get("spanId") == self._ids["spanId"]:
            if event_type == "span:delta":
                return
            if payload.get("status") == "error":  # the user may retry, so keep this failure apart
                self._keep_failed_generation(payload, now)
                self._is_joined = False
                self._ids["spanId"] = payload["spanId"] = self._own_id
            else:
                event_type = "span:update"
                payload = {
                    key: value for key, value in payload.items() if key not in _SET_BY_THE_USER
                }
                payload |= {
                    "spanId": self._ids["spanId"],
                    "runId": self._ids["runId"],
                    "fromWire": True,
                }
        if "follows" in payload and b'"tool_calls"' in bytes(payload.get("output", b"")):
            # The collector now expects a tool's result, so it must hear if we exit first.
            self._emitter.open_work.add("tools")
            if self._tool_wait is not None:
                self._tool_wait.open()
        self._emitter.send(event_type, payload, at=now)

    def _keep_failed_generation(self, end: Object, now: float) -> None:
        """The program got that reply, so a replay must find it with the request, which the user's
        span has. After any other failure, the next try takes that span."""
        self._user_span._has_call = "error_from" in end["attributes"]
        if self._user_span._has_call and "reply" in end:
            kept = {key: end[key] for key in ("spanId", "runId", "reply")}
            self._emitter.send("span:update", kept | {"fromWire": True}, at=now)

    def _join(self, start: Object) -> None:
        named, model = str(json.decode(self._model or b'""')), start.get("model", "")
        is_same = start["kind"] == "llm" and (named in model or model in named)
        if is_same and not getattr(self._user_span, "_has_call", False):
            self._is_joined = self._user_span._has_call = True
            self._ids["spanId"] = start["spanId"] = self._user_span.span_id
