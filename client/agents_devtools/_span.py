"""A piece of work with a start, an end and a place in a tree."""

from collections.abc import Callable
from contextvars import ContextVar, Token
from time import perf_counter
from typing import Any, Literal, Self

from msgspec import Raw, Struct

from agents_devtools._emitter import Emitter
from agents_devtools._ids import new_id
from agents_devtools._values import class_name, freeze, freeze_keywords, text

Kind = Literal[
    "agent", "turn", "llm", "tool", "handoff", "retrieval", "plan", "memory", "reflection",
    "evaluation", "fiber", "task", "step",
]  # fmt: skip

current_span: ContextVar["Span | None"] = ContextVar("agents_devtools_span", default=None)

# For frameworks whose callbacks cannot set `current_span`: each gives its own innermost span.
span_finders: list[Callable[[], "Span | None"]] = []

_STACK_FRAMES = 30
_OWN_PACKAGES = (__package__, f"{__package__}.integrations")


class _Payload(Struct, rename="camel", omit_defaults=True, gc=False):
    """The payload of `span:start` and `span:end`. An end names its span in full, so that it
    still makes sense when the start was dropped."""

    span_id: str
    run_id: str
    parent_id: str | None
    name: str
    kind: str | None
    attributes: Raw | dict[str, Raw] | None = None
    input: Raw | None = None
    output: Raw | None = None
    status: Raw | str | None = None
    duration_ms: float | None = None
    error: Raw | str | None = None
    stack: list[str] | None = None
    conversation_id: Raw | None = None
    model: Raw | None = None
    input_tokens: Raw | None = None
    output_tokens: Raw | None = None
    cached_tokens: Raw | None = None
    cost_usd: Raw | None = None


_NAMED_FIELDS = frozenset(
    {
        "input", "output", "status", "error", "conversation_id", "model", "input_tokens",
        "output_tokens", "cached_tokens", "cost_usd",
    }
)  # fmt: skip


class Span:
    """Made by `Hook.span`. Use it with `with` or `async with`."""

    __slots__ = ("_emitter", "_is_stale", "_outer", "_payload", "_started", "_token")

    def __init__(
        self, emitter: Emitter, name: str, kind: str, input: object, fields: dict[str, Any]
    ) -> None:
        self._emitter = emitter
        self._outer: Span | None = None
        self._token: Token[Span | None] | None = None
        self._started: float | None = None
        self._is_stale = False
        span_id = new_id()
        self._payload = payload = _Payload(span_id, span_id, None, text(name), text(kind))
        if emitter.is_on:
            if input is not None and emitter.captures_content:
                payload.input = freeze(input)
            if fields:
                if not _NAMED_FIELDS.isdisjoint(fields):
                    self._take_named(fields)
                payload.attributes = freeze_keywords(fields) if fields else None

    @property
    def span_id(self) -> str:
        return self._payload.span_id

    @property
    def run_id(self) -> str:
        """The id of the outermost span of this tree."""
        return self._payload.run_id

    def set(self, /, **fields: Any) -> None:
        """Record results, which are copied now and sent when the span ends.

        `output`, `status`, `error`, `model`, `input_tokens`, `output_tokens`, `cached_tokens`,
        `cost_usd` and `conversation_id` fill the columns of those names. The rest are attributes.
        """
        if not self._emitter.is_on:
            return
        self._take_named(fields)
        if fields:
            earlier = self._payload.attributes
            added = {text(name): freeze(value) for name, value in fields.items()}
            self._payload.attributes = earlier | added if type(earlier) is dict else added

    def delta(self, chunk: str, *, reasoning: bool = False) -> None:
        """Send a piece of streamed output, or of the model's reasoning, at once."""
        if self._emitter.is_on and self._emitter.captures_content:
            piece = "reasoning" if reasoning else "text"
            payload = {"spanId": self.span_id, "runId": self.run_id, piece: freeze(chunk)}
            self._emitter.send("span:delta", payload)

    def __enter__(self) -> Self:
        if self._emitter.is_on:
            outer = current_span.get()
            if span_finders or (outer is not None and outer._is_stale):  # spares most spans a call
                outer = enclosing_span()
            self._start(outer)
            self._token = current_span.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._token is not None:
            self._leave(self._token)
            self._end(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *outcome: Any) -> None:
        self.__exit__(*outcome)

    def _take_named(self, fields: dict[str, Any]) -> None:
        for name in _NAMED_FIELDS.intersection(fields):
            value = fields.pop(name)
            if self._emitter.captures_content or name not in ("input", "output"):
                setattr(self._payload, name, None if value is None else freeze(value))

    def _start(self, outer: "Span | None") -> None:
        payload = self._payload
        if outer is self:
            outer = self._outer
        if outer is not None:
            self._outer = outer
            payload.parent_id = outer._payload.span_id
            payload.run_id = outer._payload.run_id
        self._emitter.send("span:start", payload)
        payload.input = payload.attributes = None
        self._started = perf_counter()

    def _leave(self, token: "Token[Span | None]") -> None:
        """Stop being the current span, even if a generator has carried this one elsewhere."""
        self._token = None
        inner = current_span.get()
        while inner is not None and inner is not self:
            inner = inner._outer
        try:
            if inner is self:
                current_span.reset(token)
                return
        except ValueError:  # entered in another context, which cannot be changed from here
            pass
        self._is_stale = True

    def _end(self, error: BaseException | None) -> None:
        if self._started is None:
            return
        payload = self._payload
        payload.duration_ms = (perf_counter() - self._started) * 1e6 // 1 / 1000
        self._started = None
        if error is not None:
            try:
                self._record_exception(error)
            except Exception:  # out of stack
                payload.status = "error"
        elif payload.status is None:
            payload.status = "ok" if payload.error is None else "error"
        self._emitter.send("span:end", payload)
        # Tasks started inside may keep this span for long; they need only its ids.
        payload.output = payload.attributes = payload.stack = None

    def _record_exception(self, error: BaseException) -> None:
        payload = self._payload
        if payload.status is None:
            payload.status = outcome_of(error)
        if payload.status == "error":
            payload.stack = stack_of(error)
        if payload.error is None and payload.status not in ("ok", "cancelled"):
            payload.error = self._emitter.describe(error)


def enclosing_span() -> Span | None:
    """The span that work which starts here is part of."""
    span = current_span.get()
    while span is not None and span._is_stale:
        span = span._outer
    if span_finders:
        for find in span_finders:
            span = innermost(span, find())
    return span


def innermost(ours: Span | None, theirs: Span | None) -> Span | None:
    """A framework knows its own tree, but not the spans of ours that were opened inside it."""
    if theirs is None:
        return ours
    span = ours
    while span is not None and span is not theirs:
        span = span._outer
    return theirs if span is None else ours


def outcome_of(error: BaseException) -> Literal["ok", "cancelled", "error"]:
    """What it means for a piece of work that `error` ended it."""
    if isinstance(error, SystemExit):
        return "ok" if error.code in (None, 0) else "error"
    # By name, which covers asyncio, concurrent.futures and Trio without importing them.
    if class_name(type(error)) in ("CancelledError", "Cancelled"):
        return "cancelled"
    return "cancelled" if isinstance(error, GeneratorExit | KeyboardInterrupt) else "error"


def stack_of(error: BaseException) -> list[str]:
    traceback = error.__traceback__
    frames = []
    while traceback is not None:
        frame = traceback.tb_frame
        if frame.f_globals.get("__package__") not in _OWN_PACKAGES:
            code = frame.f_code
            frames.append(text(f"{code.co_filename}:{traceback.tb_lineno} in {code.co_name}"))
        traceback = traceback.tb_next
    return frames[-_STACK_FRAMES:]
