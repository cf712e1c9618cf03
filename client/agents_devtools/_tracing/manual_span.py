"""Spans that a framework's callbacks start and end, rather than the user's code."""

from contextvars import ContextVar
from typing import Any, Self

from agents_devtools._base.wrappers import Function
from agents_devtools._delivery.emitter import Emitter
from agents_devtools._patching.frameworks import for_frameworks
from agents_devtools._patching.integration import Integration
from agents_devtools._stacks.definitions import tool_named
from agents_devtools._stacks.holders import held, here
from agents_devtools._tracing.span import (
    Kind,
    SendEvent,
    Span,
    current_span,
    enclosing_span,
    innermost,
)
from agents_devtools._tracing.tool_run import Request
from agents_devtools._values.encoding import freeze, text, without_keys
from agents_devtools_protocol.tool_result import NOTHING, ToolResult
from agents_devtools_protocol.values import known


class ManualSpan(Span):
    __slots__ = ("request",)
    request: Request  # of a tool whose body its integration watches

    @classmethod
    def begin(
        cls,
        integration: Integration,
        /,
        name: str,
        kind: Kind,
        input: object = None,
        *,
        parent: Span | None = None,
        prepare: Function | None = None,
        watches_body: bool = False,
        content: dict[str, Any] | None = None,
        **fields: Any,
    ) -> Self:
        """Start a span under `parent`, or under a span of ours that is open inside it.

        `prepare` gets the span and the one above it, before the start is sent. `content` holds
        attributes that are left out when content is. `watches_body` promises that a tool cannot
        run without passing a function that was given to `watch_body`.
        """
        outer = innermost(enclosing_span(), parent)
        emitter = _emitter_under(outer, integration)
        if content and emitter.captures_content:
            fields |= content
        work = cls(emitter, name, kind, input, known(fields))
        if fields.get("conversation_id") is not None and _has_conversation(outer):
            work._payload.conversation_id = None
        if kind == "tool":
            work._location = tool_named(work.name)
        if watches_body:
            call_id = fields.get("tool_call_id")
            work.request = Request(work.name, integration.name, work._payload.input, call_id)
            work._payload.reply = ToolResult(integration.name) if work.captures_content else None
        if prepare is not None:
            prepare(work, outer)
        work._start(outer)
        return work

    @property
    def is_open(self) -> bool:
        return self._started is not None

    @property
    def kind(self) -> str | None:
        return self._kind if self._full is None else self._full.kind

    @property
    def name(self) -> str:
        return text(self._name) if self._full is None else self._full.name

    @property
    def is_outermost(self) -> bool:
        return self._outer is None

    @property
    def has_failed(self) -> bool:
        return self._full is not None and self._full.error is not None

    @property
    def captures_content(self) -> bool:
        return self._emitter.captures_content

    def note_exception(self, error: BaseException) -> None:
        """Record an exception that the framework handles, and that `finish` will not be given."""
        self._record_exception(error)

    def enter(self) -> Self:
        """Become the parent of the work that starts in this context."""
        self._token = current_span.set(self)
        return self

    def leave(self) -> None:
        if self._token is not None:
            self._leave(self._token)

    def restate(self, **fields: Any) -> None:
        """Send the start again, with what the framework did not report at first."""
        fields = known(fields)
        if _has_conversation(self._outer):
            fields.pop("conversation_id", None)
        if self.is_open and fields:
            payload = self._payload
            results = payload.attributes
            self._take_named(fields)
            payload.attributes = freeze(fields) if fields else None
            if hasattr(self, "request"):
                self.request = Request(*self.request[:2], payload.input, fields.get("tool_call_id"))
            self._emitter.send("span:start", payload)
            payload.input, payload.attributes = None, results

    def fail(self, label: str, detail: object = None) -> None:
        """Record a failure that was returned, not raised. Its detail counts as content."""
        if detail and self._emitter.captures_content:
            label = f"{label}: {without_keys(text(detail, 10_000))}"
        self.set(error=label)

    def finish(self, error: BaseException | None = None) -> None:
        """End the span. Only the first call counts."""
        self.leave()
        if self._full is not None or "conversation_id" in (self._named or ()):
            payload, result = self._payload, self._payload.reply
            if payload.conversation_id is not None and _has_conversation(self._outer):
                payload.conversation_id = None
            if result is not None and result.value and result.value == payload.output:
                result.value, result.is_output = NOTHING, True
        self._end(error)

    def withdraw(self) -> None:
        ids = known(
            {"spanId": self.span_id, "runId": self.run_id, "askedBy": self._payload.asked_by}
        )
        self._end(None, lambda *_: None)
        self._emitter.send("span:update", ids | {"withdrawn": True})

    def __enter__(self, _depth: int = 1) -> Self:
        """It has begun already, so a `with` block only finishes it."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.finish(error)


class ProvisionalSpan(ManualSpan):
    """Work that we observed unasked. It is withdrawn if its first child shows the same work."""

    __slots__ = ("_has_children",)
    _may_give_way = True

    def is_shown_by(self, inner: Span) -> bool:
        raise NotImplementedError

    def _parent_for(self, inner: Span) -> Span | None:
        if self.is_open and not hasattr(self, "_has_children") and self.is_shown_by(inner):
            self._is_stale = True
            self.withdraw()
            return self._outer
        self._has_children = True
        return self


class UnclassifiedSpan(ManualSpan):
    """A span whose kind is known only at its end, so its start has none."""

    __slots__ = ("holds_model_call", "is_beside_model_call", "unread_calls")

    def _start(self, outer: Span | None, send: SendEvent | None = None) -> None:
        self.holds_model_call = self.is_beside_model_call = False
        self.unread_calls: list[ManualSpan] = []  # inside it or beside it
        self._payload.kind = None
        super()._start(outer, send)
        _unclassified.set(self)


_unclassified: ContextVar[UnclassifiedSpan | None] = ContextVar(
    "agents_devtools_step", default=None
)
_announced: ContextVar["ModelCall | None"] = ContextVar("agents_devtools_call", default=None)


class ModelCall(ManualSpan):
    """A model call, which both a framework and the HTTP library below it may see.

    The framework announces it. The HTTP request then claims the span and fills it in, because
    frameworks turn a missing token count into a zero and the raw reply does not.
    """

    __slots__ = ("_earlier", "exchange", "has_request", "is_answered", "is_claimed", "is_read")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._earlier: ModelCall | None = None
        self.is_claimed = self.is_answered = self.has_request = False
        self.is_read = True  # whether we know the format of its request
        self.exchange: Any = None  # the `Exchange` that has claimed it

    @classmethod
    def unreported(cls, integration: Integration, is_read: bool = True) -> Self:
        """A call that no framework announced. Its exchange reports its start."""
        outer = enclosing_span()
        call = cls(_emitter_under(outer, integration), "", "llm", None, {})
        call.is_read = is_read
        call._start(outer, _by_exchange)
        return call

    def _start(self, outer: Span | None, send: SendEvent | None = None) -> None:
        if isinstance(outer, UnclassifiedSpan):
            outer.holds_model_call |= self.is_read
            outer.unread_calls += () if self.is_read else (self,)
        # Langfuse and MLflow put a span around a call, and do not make it the current one.
        if (latest := _unclassified.get()) and latest.is_open and latest._outer is outer:
            latest.is_beside_model_call |= self.is_read
            latest.unread_calls += () if self.is_read else (self,)
        super()._start(outer, send)

    def _send_start(self, outer: Span | None, send: SendEvent) -> None:
        if send is not _by_exchange or self._full is not None:
            super()._send_start(outer, send)

    def announce(self) -> Self:
        # All the calls of a batch are announced before its first request, so keep their order.
        earlier = announced_call()
        if earlier is not None and not earlier.is_claimed and earlier._outer is self._outer:
            self._earlier = earlier
        _announced.set(self)
        return self

    def resume(self, exchange: object) -> None:
        """An attempt begins, perhaps after the span has ended with the failure of another."""
        self.exchange, self.is_answered = exchange, False
        if self._started is None:
            self._payload.status = self._payload.error = self._payload.cause_id = None
            self._start(self._outer, _by_exchange)
        elif self.has_request and self in held:  # a framework may have announced it in another task
            held[self] = here()

    @property
    def needs_result(self) -> bool:
        """True if no reply was seen over HTTP, so the framework has to supply the result."""
        return self.is_open and not self.is_answered

    def _end(self, error: BaseException | None, send: SendEvent | None = None) -> None:
        super()._end(error, None if self.exchange is None else _by_exchange)
        self.exchange = self._earlier = None

    def _send_end(self, seconds: float, error: BaseException | None, send: SendEvent) -> None:
        if send is not _by_exchange or (exchange := self.exchange) is None:
            super()._send_end(seconds, error, self._emitter.send)
        elif error is None and self._full is None and not self.has_request:
            self._started = None
            exchange.reporter.end()  # only the wire has anything to say
        else:
            super()._send_end(seconds, error, lambda _, payload: exchange.reporter.end(payload))


def _by_exchange(event_type: str, payload: object) -> None:
    """A `send` that does nothing, for a call whose HTTP exchange sends its events."""


def enclosing_tool() -> str | None:
    """The name of the current span, if it is a tool call."""
    span = enclosing_span()
    return span._payload.name if span is not None and span._kind == "tool" else None


def announced_call() -> ModelCall | None:
    call = _announced.get()
    return call if call is not None and call.is_open else None


def is_within_a_call() -> bool:
    """Whether a framework or the user reports the request that is about to be sent."""
    call, outer = announced_call(), enclosing_span()
    return bool(call and call.needs_result) or (outer is not None and outer._kind == "llm")


def claim_call() -> ModelCall | None:
    """The oldest call that was announced in this context and has no request yet."""
    oldest, call = None, _announced.get()
    while call is not None:
        if call.is_open and not call.is_claimed:
            oldest = call
        call = call._earlier
    if oldest is not None:
        oldest.is_claimed = oldest.has_request = True
    return oldest


def emitter_here(integration: Integration) -> Emitter:
    """Where work that starts in this context is reported."""
    return _emitter_under(enclosing_span(), integration)


def _emitter_under(outer: Span | None, integration: Integration) -> Emitter:
    return for_frameworks(
        outer._emitter if outer and outer._emitter.transport else integration.emitter
    )


def _has_conversation(span: Span | None) -> bool:
    """A sub-agent is often given a conversation of its own, which is not the user's."""
    while span is not None and span._payload.conversation_id is None:
        span = span._outer
    return span is not None
