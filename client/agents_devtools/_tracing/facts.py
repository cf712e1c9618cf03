"""What a span knows of itself.

It keeps that in slots, and queues records for the sending thread to encode. Code that needs more of
it uses `_payload`, and that span's events are then encoded at once.
"""

import sys
from typing import Any

from msgspec import Raw, json

from agents_devtools._base import ids
from agents_devtools._delivery.emitter import Emitter
from agents_devtools._tracing.guard import guards_itself
from agents_devtools._tracing.payload import NAMED_FIELDS, Named, Payload
from agents_devtools._tracing.records import Start
from agents_devtools._values.encoding import encode_flat, freeze, freeze_content, is_small, text

_NEED_A_PAYLOAD = frozenset({"input", "output", "status", "error"})
_has_no_named = NAMED_FIELDS.isdisjoint


class Facts:
    """`Span` fills the slots, since a call of `super().__init__` would slow every span."""

    __slots__ = (
        "_attributes", "_emitter", "_failures", "_full", "_id", "_input", "_kind", "_name",
        "_named", "_outer", "_output", "_record", "_run_id", "_started",
    )  # fmt: skip
    _emitter: Emitter
    _name: str
    _kind: str
    _id: int | str  # a number, until it is read
    _run_id: str  # empty until it starts
    _outer: "Facts | None"
    _started: float | None  # while it is open
    _failures: "dict[int, tuple[list[tuple[int, int]], Facts]]"  # see `exceptions.origin_of`
    _record: Start | None  # its queued start, unless it has `_full`
    _full: Payload | None  # once it is made, the next four are unused
    _named: Named | None  # replaced and never changed, since a record may hold it
    _attributes: bytes | None
    _input: Raw | None
    _output: Raw | None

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
            self._id = span_id = ids.as_hex(span_id)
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
