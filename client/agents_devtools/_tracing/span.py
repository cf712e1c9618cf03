"""A unit of work with a start, an end and a place in a tree.

A span notes what it knows in its own slots, and queues records for the sending thread to encode.
Code that needs more of it uses `_payload`, and that span's events are then encoded at once.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar, Token
from time import perf_counter, time
from types import FrameType
from typing import Any, Literal, Self, get_args

from msgspec import Raw, json

from agents_devtools._base import ids
from agents_devtools._base.wrappers import GENERATOR_FLAGS
from agents_devtools._delivery.emitter import OFF, Emitter
from agents_devtools._delivery.outbox import ENTRY_BYTES
from agents_devtools._stacks.holders import held, here, loops
from agents_devtools._stacks.places import caller_of, location_of, locations
from agents_devtools._stacks.watcher import watcher
from agents_devtools._tracing import exceptions, process
from agents_devtools._tracing.guard import guards_itself, never_raises
from agents_devtools._tracing.payload import NAMED_FIELDS, Named, Payload
from agents_devtools._tracing.records import Delta, End, Start
from agents_devtools._values.encoding import encode_flat, freeze, freeze_content, is_small, text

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
_SHORT_NAME, _SHORT_DELTA = 100, 10_000
_WITH_NAMED_BYTES = ENTRY_BYTES + 300
_NEED_A_PAYLOAD = frozenset({"input", "output", "status", "error"})
_STEP, _KINDS = "step", frozenset(get_args(Kind))

# Python calls a method of an imported object slowly, and every span calls these.
_has_no_named, _known_location, _unhold = NAMED_FIELDS.isdisjoint, locations.get, held.pop


@never_raises()
class Span:
    """Made by `Hook.span`. Use it with `with` or `async with`."""

    __slots__ = (
        "_attributes", "_emitter", "_failures", "_full", "_generator", "_has_call", "_has_moved",
        "_id", "_input", "_is_stale", "_kind", "_location", "_name", "_named", "_outer", "_output",
        "_record", "_run_id", "_started", "_token",
    )  # fmt: skip
    _may_give_way = False  # to a span inside it that shows the same work
    _has_call: bool  # in an `llm` span: whether an HTTP call has been merged into it
    _failures: dict[int, tuple[exceptions.Path, "Span"]]  # in a root: each exception's origin
    _id: int | str  # a number, until it is read
    _run_id: str  # empty until it starts
    _outer: "Span | None"
    _token: "Token[Span | None] | None"
    _started: float | None  # while it is open
    _location: str | None
    _generator: int | None
    _record: Start | None  # its queued start, unless it has `_full`
    _full: Payload | None  # takes the place of the next four
    _named: Named | None  # replaced and never changed, since a record may hold it
    _attributes: bytes | None
    _input: Raw | None
    _output: Raw | None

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

    @property
    def _payload(self) -> Payload:
        """All that the span will send. The first use makes it from the slots."""
        while self._full is None:
            named, attributes, output = self._named, self._attributes, self._output
            parent_id = None if self._outer is None else self._outer.span_id
            payload = Payload(
                self.span_id, self.run_id, parent_id, text(self._name), self._kind,
                None if attributes is None else Raw(attributes), self._input, output,
            )  # fmt: skip
            if named is not None:
                payload.fill(named)
            if self._record is not None:
                payload.command = payload.commit = None
                if self._started is None:
                    payload.close(0)
            # Another thread may have set a value meanwhile. None can run during this last step.
            is_same = named is self._named and attributes is self._attributes
            if is_same and output is self._output and self._full is None:
                self._full, self._record = payload, None
        return self._full

    @property
    def span_id(self) -> str:
        if self._full is not None:
            return self._full.span_id
        if isinstance(span_id := self._id, int):
            self._id = span_id = ids.as_text(span_id)
        return span_id

    @property
    def run_id(self) -> str:
        """The id of the outermost span of this tree."""
        return (self._run_id or self.span_id) if self._full is None else self._full.run_id

    @guards_itself
    def set(self, /, **fields: Any) -> None:
        """Record results, which are copied now and sent when the span ends.

        `output`, `status`, `error`, `model`, `input_tokens`, `output_tokens`, `cached_tokens`,
        `cost_usd` and `conversation_id` fill the columns of those names. The rest are attributes.
        """
        try:
            if self._emitter.is_on:
                if "output" in fields:
                    output = fields.pop("output")
                    if self._emitter.captures_content:
                        self._set_output(None if output is None else freeze_content(output))
                if fields and not _has_no_named(fields):
                    self._take_named(fields)
                if fields:
                    self._add_attributes(fields)
        except Exception:
            self._emitter.count_loss()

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

    def _set_output(self, frozen: Raw | None) -> None:
        if self._full is None:
            self._output = frozen
        else:
            self._full.output = frozen

    def _add_attributes(self, fields: dict[str, Any]) -> None:
        flat = encode_flat(fields) if self._full is None else None
        if flat is not None and self._attributes is None and self._full is None:
            self._attributes = flat
            return
        payload = self._payload
        earlier = payload.attributes
        if type(earlier) is Raw:
            earlier = json.decode(earlier, type=dict[str, Raw])
        added = {text(name): freeze(value) for name, value in fields.items()}
        payload.attributes = earlier | added if type(earlier) is dict else added

    def _take_named(self, fields: dict[str, Any]) -> None:
        named: Named = {}
        for name in NAMED_FIELDS.intersection(fields):
            value = fields.pop(name)
            if name not in _NEED_A_PAYLOAD and is_small(value):
                named[name] = value
            elif name == "status" and type(value) is str and value == "ok" and not sys.exception():
                self._payload.status = "ok"  # kept as a str, so that a later exception overrules it
            elif name not in ("input", "output"):
                setattr(self._payload, name, None if value is None else freeze(value))
            elif self._emitter.captures_content:
                is_prompt = name == "input" and self._payload.kind == "llm"
                frozen = None if value is None else freeze_content(value, is_prompt)
                setattr(self._payload, name, frozen)
        if named:
            self._note(named)

    def _note(self, named: Named) -> None:
        if self._full is None:
            self._named = named if self._named is None else self._named | named
        else:
            self._full.fill(named)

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
        """Also notes what only an outermost span says."""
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
