"""A unit of work with a start, an end and a place in a tree."""

import sys
from collections.abc import Callable
from contextvars import ContextVar, Token
from time import perf_counter
from types import FrameType
from typing import Any, Literal, Self

from msgspec import Raw, json

from agents_devtools._base.ids import new_id
from agents_devtools._base.wrappers import GENERATOR_FLAGS
from agents_devtools._delivery.emitter import OFF, Emitter
from agents_devtools._stacks.holders import held, here
from agents_devtools._stacks.places import caller_of, own_paths
from agents_devtools._stacks.watcher import watcher
from agents_devtools._tracing import exceptions, process
from agents_devtools._tracing.guard import guards_itself, never_raises
from agents_devtools._tracing.payload import NAMED_FIELDS, Payload
from agents_devtools._values.encoding import freeze, freeze_content, freeze_keywords, text

Kind = Literal[
    "agent", "turn", "llm", "tool", "handoff", "retrieval", "plan", "memory", "reflection",
    "evaluation", "fiber", "task", "step",
]  # fmt: skip

SendEvent = Callable[[str, Any], None]

current_span: ContextVar["Span | None"] = ContextVar("agents_devtools_span", default=None)

# The latest model call in this thread or task. It tells similar conversations apart.
last_call: ContextVar[str | None] = ContextVar("agents_devtools_last_call", default=None)

# For frameworks whose callbacks cannot set `current_span`: each gives its own innermost span.
span_finders: list[Callable[[], "Span | None"]] = []

# The innermost open span of each generator, by its frame and code. Servers take each item of a
# generator in a fresh context, where `current_span` no longer has that span.
_in_generators: dict[int, "Span"] = {}

# The steps that a span has begun, and that must not outlast it: a subprocess may never be awaited.
unfinished: "dict[Span, dict[Span, None]]" = {}

_FAILURES_REMEMBERED = 1_000


@never_raises()
class Span:
    """Made by `Hook.span`. Use it with `with` or `async with`."""

    __slots__ = (
        "_emitter", "_failures", "_generator", "_has_call", "_has_moved", "_is_stale", "_location",
        "_outer", "_payload", "_started", "_token",
    )  # fmt: skip
    _may_give_way = False  # to a span inside it that shows the same work
    _has_call: bool  # in an `llm` span: whether an HTTP call has been merged into it
    _failures: dict[int, tuple[exceptions.Path, "Span"]]  # in a root: each exception's origin

    def __init__(
        self, emitter: Emitter, name: str, kind: str, input: object, fields: dict[str, Any]
    ) -> None:
        self._emitter = emitter
        self._outer: Span | None = None
        self._token: Token[Span | None] | None = None
        self._started: float | None = None
        self._is_stale = self._has_moved = False
        self._location: str | None = None
        self._generator: int | None = None
        span_id = new_id()
        self._payload = payload = Payload(span_id, span_id, None, text(name), text(kind))
        if emitter.is_on:
            if input is not None and emitter.captures_content:
                payload.input = freeze_content(input, payload.kind == "llm")
            if fields:
                if not NAMED_FIELDS.isdisjoint(fields):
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
            if type(earlier) is Raw:  # given to `span`, which has not been entered yet
                earlier = json.decode(earlier, type=dict[str, Raw])
            added = {text(name): freeze(value) for name, value in fields.items()}
            self._payload.attributes = earlier | added if type(earlier) is dict else added

    def delta(self, chunk: str, *, reasoning: bool = False) -> None:
        """Send the next delta of streamed output, or of the model's reasoning, at once."""
        self._has_moved = True
        if self._emitter.is_on and self._emitter.captures_content:
            field = "reasoning" if reasoning else "text"
            payload = {"spanId": self.span_id, "runId": self.run_id, field: freeze(chunk)}
            self._emitter.send("span:delta", payload)

    @guards_itself
    def __enter__(self, _depth: int = 1) -> Self:
        try:
            if self._emitter.is_on:
                outer = current_span.get()
                # This check saves most spans a call.
                if span_finders or _in_generators or (outer is not None and outer._is_stale):
                    outer = enclosing_span()
                self._token = current_span.set(self)
                code = (caller := sys._getframe(_depth)).f_code
                if path := own_paths.get(code.co_filename):  # a cache hit saves another call
                    self._location = f"{path}:{caller.f_lineno}"
                self._start(outer)
                if code.co_flags & GENERATOR_FLAGS:
                    self._note_generator(caller)
        except Exception:
            self._emitter.count_loss()
        return self

    @guards_itself
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if self._token is not None:
                self._leave(self._token)
                self._end(error)
        except Exception:
            self._emitter.count_loss()

    async def __aenter__(self) -> Self:
        return self.__enter__(2)

    async def __aexit__(self, *outcome: Any) -> None:
        self.__exit__(*outcome)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """An unpickled copy keeps the ids, and reports nothing."""
        return Span._with_ids, (self.run_id, self.span_id)

    @classmethod
    def _with_ids(cls, run_id: str, span_id: str) -> Self:
        span = cls(OFF, "", "step", None, {})
        span._payload.run_id, span._payload.span_id = run_id, span_id
        return span

    def _take_named(self, fields: dict[str, Any]) -> None:
        for name in NAMED_FIELDS.intersection(fields):
            value = fields.pop(name)
            if name == "status" and type(value) is str and value == "ok" and not sys.exception():
                self._payload.status = "ok"  # kept as a str, so that a later exception overrules it
            elif name not in ("input", "output"):
                setattr(self._payload, name, None if value is None else freeze(value))
            elif self._emitter.captures_content:
                is_prompt = name == "input" and self._payload.kind == "llm"
                frozen = None if value is None else freeze_content(value, is_prompt)
                setattr(self._payload, name, frozen)

    def _start(self, outer: "Span | None", send: SendEvent | None = None) -> None:
        payload = self._payload
        is_reused = self._started is not None or payload.duration_ms is not None
        if is_reused and innermost(outer, self) is outer:  # it must not become its own ancestor
            outer = self._outer
        if outer is not None and outer._may_give_way:
            outer = outer._parent_for(self)
        if outer is not None:
            self._outer, outer._has_moved = outer, True
            payload.parent_id = outer._payload.span_id
            payload.run_id = outer._payload.run_id
        if outer is None or type(outer) is RemoteSpan:
            payload.remote_parent = outer is not None or payload.remote_parent
            payload.follows = None if payload.kind == "llm" else last_call.get()
            payload.command = process.command(self._emitter.captures_content)
            payload.commit = process.commit()
        if self._location is None:
            # A framework's own task has no user line, so use the line of the parent span.
            self._location = caller_of(sys._getframe(1)) or (outer._location if outer else None)
        payload.location = self._location
        self._started = perf_counter()
        self._emitter.open_work.add(payload.span_id)
        (send or self._emitter.send)("span:start", payload)
        payload.input = payload.attributes = payload.command = payload.commit = None
        payload.location = None
        if self._emitter.transport is not None:
            held[self] = here()
            if watcher.is_idle:
                watcher.wake()

    def _parent_for(self, inner: "Span") -> "Span | None":
        raise NotImplementedError

    def _note_generator(self, frame: Any) -> None:
        # The span of a `@contextmanager` is held by the function that uses it.
        while frame.f_back is not None and frame.f_back.f_globals.get("__name__") == "contextlib":
            if (frame := frame.f_back.f_back) is None:
                return
        if frame.f_code.co_flags & GENERATOR_FLAGS:
            self._hold_in(frame)

    def _hold_in(self, frame: FrameType) -> None:
        # A span may outlive its frame, whose address then goes to a frame of other code.
        self._generator = key = id(frame) + id(frame.f_code)
        _in_generators[key] = self

    def _leave(self, token: "Token[Span | None]") -> None:
        """Stop being the current span, even if a generator has moved to another context."""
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

    def _end(self, error: BaseException | None, send: SendEvent | None = None) -> None:
        if (generator := self._generator) is not None:
            self._generator = None
            _in_generators.pop(generator, None)
            if self._outer is not None and self._outer._generator == generator:
                _in_generators[generator] = self._outer
        if self._started is None:
            return
        if unfinished:
            for step in list(unfinished.pop(self, ())):
                step._payload.status = "unknown"
                step._end(None)
        payload = self._payload
        payload.duration_ms = (perf_counter() - self._started) * 1e6 // 1 / 1000
        self._started = None
        held.pop(self, None)
        self._emitter.open_work.discard(payload.span_id)
        if error is not None:
            try:
                self._record_exception(error)
            except Exception:  # the recursion limit was reached
                payload.status = "error"
        elif payload.status is None:
            payload.status = "ok" if payload.error is None else "error"
        (send or self._emitter.send)("span:end", payload)
        # Tasks started inside may keep this span for long; they need only its ids.
        payload.output = payload.attributes = payload.stack = payload.source = payload.causes = None
        payload.reply = None

    def _record_exception(self, error: BaseException) -> None:
        payload, outcome = self._payload, exceptions.outcome_of(error)
        if payload.status is None or payload.status == "ok":
            payload.status = outcome
        if outcome == "error":
            if payload.error is None:
                payload.error = self._emitter.describe(error)
            with_text = self._emitter.captures_content
            payload.stack, payload.source = exceptions.stack_of(error, with_text).values()
            payload.causes = exceptions.causes_of(error, self._emitter.describe, with_text) or None
            payload.cause_id = self._origin_of(error).span_id
        elif outcome == "cancelled":  # a timeout further out may turn it into an error
            self._origin_of(error)

    def _origin_of(self, error: BaseException) -> "Span":
        """The deepest span, this one or below, that `error` or an exception it wraps came from."""
        root = self
        while (outer := root._outer) is not None:
            root = outer
        root._failures = failures = getattr(root, "_failures", {})
        origin: Span | None = None
        for one in exceptions.passed_on_by(error):
            if id(one) in failures:
                path, earlier = failures[id(one)]
                is_same = exceptions.path_of(one)[: len(path)] == path
                if is_same and innermost(earlier, self) is earlier:
                    origin = earlier
                    break
        origin = origin or self
        if len(failures) >= _FAILURES_REMEMBERED:
            failures.pop(next(iter(failures)), None)
        failures[id(error)] = exceptions.path_of(error), origin
        if root is self:
            failures.clear()
        return origin


class RemoteSpan(Span):
    """Stands for a parent span in another process, which may report to another collector."""

    __slots__ = ()


NO_SPAN = Span(OFF, "", "step", None, {})


def enclosing_span() -> Span | None:
    """The parent for a span that starts here."""
    span = current_span.get()
    while span is not None and span._is_stale:
        span = span._outer
    if _in_generators:
        span = _within_generator(span)
    if span_finders:
        for find in span_finders:
            span = innermost(span, find())
    return span


def tool_at(span: Span | None) -> Span | None:
    """The running tool that this span is, or is inside."""
    while span is not None and span._payload.kind != "tool":
        span = span._outer
    return span if span is not None and span._started is not None else None


def _within_generator(span: Span | None) -> Span | None:
    frame = sys._getframe(1)
    while (held := _in_generators.get(id(frame) + id(frame.f_code))) is None:
        if frame.f_back is None:
            return span
        frame = frame.f_back
    # Another generator's span may be current, if the two take turns in one context.
    between = span
    while between is not None and between._generator is None:
        between = between._outer
    return span if between is held else held


def innermost(ours: Span | None, theirs: Span | None) -> Span | None:
    """The deeper of the two. A framework does not know of our spans opened inside its own."""
    if theirs is None:
        return ours
    span = ours
    while span is not None and span is not theirs:
        span = span._outer
    return theirs if span is None else ours
