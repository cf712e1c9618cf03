"""A unit of work with a start, an end and a place in a tree."""

import sys
from collections.abc import Callable
from contextvars import ContextVar, Token
from time import perf_counter, time
from types import FrameType
from typing import Any, Literal, Self, get_args

from agents_devtools._base import ids
from agents_devtools._base.wrappers import GENERATOR_FLAGS
from agents_devtools._delivery.emitter import OFF, Emitter
from agents_devtools._delivery.outbox import ENTRY_BYTES
from agents_devtools._stacks.holders import held, here, loops
from agents_devtools._stacks.places import caller_of, location_of, locations
from agents_devtools._stacks.watcher import watcher
from agents_devtools._tracing import exceptions, process
from agents_devtools._tracing.facts import Facts
from agents_devtools._tracing.guard import guards_itself, never_raises
from agents_devtools._tracing.payload import NAMED_FIELDS
from agents_devtools._tracing.records import Delta, End, Start
from agents_devtools._values.encoding import encode_flat, freeze, freeze_content, text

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

_SHORT_NAME, _SHORT_DELTA = 100, 10_000
_WITH_NAMED_BYTES = ENTRY_BYTES + 300
_STEP, _KINDS = "step", frozenset(get_args(Kind))

# Python calls a method of an imported object slowly, and every span calls these.
_has_no_named, _known_location, _unhold = NAMED_FIELDS.isdisjoint, locations.get, held.pop


@never_raises()
class Span(Facts):
    """Made by `Hook.span`. Use it with `with` or `async with`."""

    __slots__ = ("_generator", "_has_call", "_has_moved", "_is_stale", "_location", "_token")
    _may_give_way = False  # whether a child that shows the same work replaces it
    _has_call: bool  # in an `llm` span: whether an HTTP call has been merged into it
    _outer: "Span | None"
    _token: "Token[Span | None] | None"
    _location: str | None
    _generator: int | None

    def __init__(
        self, emitter: Emitter, name: str, kind: str, input: object, fields: dict[str, Any]
    ) -> None:
        self._emitter = emitter
        self._outer = self._token = self._started = self._record = self._generator = None
        self._full = self._named = self._attributes = self._input = self._output = None
        self._location = None
        self._is_stale = self._has_moved = False
        self._id = next(ids.numbers)
        self._run_id = ""
        if (
            type(name) is str and len(name) <= _SHORT_NAME
            and (kind is _STEP or (type(kind) is str and kind in _KINDS))
        ):  # fmt: skip
            self._name = name
            self._kind = kind
        else:  # a record's size allows only for short names
            self._name, self._kind = text(name), text(kind)
            self._full = self._payload
        if emitter.is_on:
            if input is not None and emitter.captures_content:
                self._input = freeze_content(input, self._kind == "llm")
                if self._full is not None:
                    self._full.input = self._input
            if fields and not _has_no_named(fields):
                self._take_named(fields)
            if fields and self._full is None:
                self._attributes = encode_flat(fields) or bytes(freeze(fields))
            elif fields:
                self._payload.attributes = freeze(fields)

    @guards_itself
    def delta(self, chunk: str, *, reasoning: bool = False) -> None:
        """Send the next delta of streamed output, or of the model's reasoning."""
        try:
            self._has_moved, emitter = True, self._emitter
            if emitter.is_on and emitter.captures_content:
                field, span_id = "reasoning" if reasoning else "text", self.span_id
                if emitter.queue is not None and type(chunk) is str and len(chunk) <= _SHORT_DELTA:
                    size = ENTRY_BYTES + chunk.__sizeof__()
                    delta = Delta(size, emitter, time(), span_id, self.run_id, field, chunk)
                    emitter.queue.enqueue(delta, size)
                else:
                    payload = {"spanId": span_id, "runId": self.run_id, field: freeze(chunk)}
                    emitter.send("span:delta", payload)
        except Exception:
            self._emitter.count_loss()

    @guards_itself
    def __enter__(self, _depth: int = 1) -> Self:
        try:
            if not (emitter := self._emitter).is_on:
                return self
            outer = current_span.get()
            # This check saves most spans a call.
            if span_finders or _in_generators or (outer is not None and outer._is_stale):
                outer = enclosing_span()
            self._token = current_span.set(self)
            code = (caller := sys._getframe(_depth)).f_code
            # A hit in the cache saves another call.
            if (location := _known_location(id(code) + caller.f_lasti)) is None:
                location = location_of(caller)
            if (
                location and type(outer) is Span and type(outer._id) is str and outer._run_id
                and self._record is None and self._full is None and self._named is None
                and self._input is None and emitter.queue is not None
            ):  # fmt: skip
                # What `_start` would do for such a span, without its other cases.
                self._outer = outer
                self._run_id = outer._run_id
                self._location = location
                outer._has_moved = True
                self._started = perf_counter()
                held[self] = here()
                if watcher.is_idle or (loops and watcher.awaits_a_loop):
                    watcher.wake()
                size = ENTRY_BYTES + len(self._attributes or b"")
                self._record = Start(
                    size, emitter, time(), self._id, self._run_id, outer._id, self._name,
                    self._kind, location, None, self._attributes, None,
                )  # fmt: skip
                self._attributes = None
                emitter.queue.enqueue(self._record, size)
            else:
                self._location = location or self._location
                self._start(outer)
            if code.co_flags & GENERATOR_FLAGS:
                self._note_generator(caller)
        except Exception:
            self._emitter.count_loss()
        return self

    @guards_itself
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if self._token is None:
                return
            if (
                error is None and self._record is not None and self._started is not None
                and self._named is None and self._attributes is None and self._output is None
                and self._generator is None and not unfinished and current_span.get() is self
            ):  # fmt: skip
                # What `_leave` and `_end` would do for a span that has no results.
                end = End(ENTRY_BYTES, self._record, time(), perf_counter() - self._started)
                try:
                    current_span.reset(self._token)
                except ValueError:
                    self._is_stale = True
                self._token = self._started = None
                _unhold(self, None)
                self._emitter.queue.enqueue(end, ENTRY_BYTES)  # type: ignore[union-attr]
            else:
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
        span._run_id, span._id = run_id, span_id
        return span

    def _start(self, outer: "Span | None", send: SendEvent | None = None) -> None:
        if type(outer) is not Span or self._record is not None or self._full is not None:
            outer = self._choose_parent(outer)
        parent_id = None
        if outer is not None:
            self._outer = outer
            self._run_id = outer._run_id or outer.run_id
            outer._has_moved = True
            parent_id = outer._id if type(outer._id) is str else outer.span_id
        if self._location is None:
            # A framework's own task has no user line, so use the line of the parent span.
            self._location = caller_of(sys._getframe(1)) or (outer._location if outer else None)
        self._started = perf_counter()
        emitter = self._emitter
        if emitter.transport is not None:
            held[self] = here()
            if watcher.is_idle or (loops and watcher.awaits_a_loop):
                watcher.wake()
        if emitter.queue is None or self._full is not None or send is not None:
            self._send_start(outer, send or emitter.send)
            return
        size = ENTRY_BYTES if self._named is None else _WITH_NAMED_BYTES
        if self._attributes is not None:
            size += len(self._attributes)
        if self._input is not None:
            size += len(self._input)
        self._record = record = Start(
            size, emitter, time(), self._id, self._run_id, parent_id, self._name, self._kind,
            self._location, self._named, self._attributes, self._input,
        )  # fmt: skip
        self._attributes = self._input = None
        emitter.queue.enqueue(record, size)

    def _choose_parent(self, outer: "Span | None") -> "Span | None":
        """Return the real parent. A span with no local one also notes its command and commit."""
        if self._record is not None or self._full is not None:
            is_reused = self._payload.duration_ms is not None or self._started is not None
            if is_reused and innermost(outer, self) is outer:  # it must not be its own ancestor
                outer = self._outer
        if outer is not None and outer._may_give_way:
            outer = outer._parent_for(self)
        if outer is None or type(outer) is RemoteSpan:
            if outer is not None:
                self._payload.remote_parent = True
            self._run_id = self.run_id
            follows = None if self._kind == "llm" else last_call.get()
            command = process.command(self._emitter.captures_content)
            self._note({"follows": follows, "command": command, "commit": process.commit()})
        return outer

    def _send_start(self, outer: "Span | None", send: SendEvent) -> None:
        payload = self._payload
        if outer is not None:
            payload.parent_id, payload.run_id = outer.span_id, outer.run_id
        # An integration may have changed these.
        self._id, self._run_id, self._kind = payload.span_id, payload.run_id, payload.kind or ""
        self._attributes = self._input = None
        payload.location = self._location
        send("span:start", payload)
        payload.input = payload.attributes = payload.command = payload.commit = None
        payload.location = None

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
        while inner is not self and inner is not None:
            inner = inner._outer
        try:
            if inner is self:
                current_span.reset(token)
                return
        except ValueError:  # entered in another context, which cannot be changed from here
            pass
        self._is_stale = True

    def _end(self, error: BaseException | None, send: SendEvent | None = None) -> None:
        if self._generator is not None:
            self._leave_generator(self._generator)
        if (started := self._started) is None:
            return
        if unfinished:
            for step in list(unfinished.pop(self, ())):
                step._payload.status = "unknown"
                step._end(None)
        seconds = perf_counter() - started
        _unhold(self, None)
        if (start := self._record) is None or error is not None or send is not None:
            self._send_end(seconds, error, send or self._emitter.send)
            return
        self._started = None
        size = ENTRY_BYTES if self._named is None else _WITH_NAMED_BYTES
        if self._attributes is not None:
            size += len(self._attributes)
        if self._output is not None:
            size += len(self._output)
        end = End(size, start, time(), seconds, self._named, self._attributes, self._output)
        self._attributes = self._output = None
        self._emitter.queue.enqueue(end, size)  # type: ignore[union-attr]

    def _leave_generator(self, generator: int) -> None:
        self._generator = None
        _in_generators.pop(generator, None)
        if self._outer is not None and self._outer._generator == generator:
            _in_generators[generator] = self._outer

    def _send_end(self, seconds: float, error: BaseException | None, send: SendEvent) -> None:
        payload = self._payload
        self._started = self._attributes = self._output = None
        if error is not None:
            try:
                self._record_exception(error)
            except Exception:  # the recursion limit was reached
                payload.status = "error"
        payload.close(seconds)
        send("span:end", payload)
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
            payload.cause_id = exceptions.origin_of(error, self).span_id
        elif outcome == "cancelled":  # a timeout further out may turn it into an error
            exceptions.origin_of(error, self)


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
    while span is not None and span._kind != "tool":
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
