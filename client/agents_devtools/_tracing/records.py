"""What a span queues in the place of its events. The sending thread encodes them.

A record holds only text, numbers and values that are JSON already, so no object of the user's.
"""

from msgspec import Raw
from msgspec.structs import astuple

from agents_devtools._base.ids import as_hex
from agents_devtools._delivery.emitter import Emitter
from agents_devtools._delivery.outbox import Record
from agents_devtools._tracing.payload import Named, Payload, ShortPayload, milliseconds
from agents_devtools._values.encoding import freeze, text

_JOINED_SECONDS = 0.025  # deltas that waited longer for the collector still keep their times
_JOINED_BYTES = 64 * 1024


class Start(Record, gc=False):
    emitter: Emitter
    at: float  # epoch seconds
    span_id: int | str
    run_id: str
    parent_id: str | None
    name: str
    kind: str
    location: str | None
    named: Named | None
    attributes: bytes | None
    input: Raw | None

    def make_text(self) -> str:
        """Make the name and the id fit for JSON, and return the id. Its `End` uses them too."""
        if not self.name.isascii():
            self.name = text(self.name)
        if isinstance(self.span_id, int):
            self.span_id = as_hex(self.span_id)
        return self.span_id

    def encode(self) -> bytes:
        payload = ShortPayload(
            self.make_text(), self.run_id, self.parent_id, self.name, self.kind,
            None if self.attributes is None else Raw(self.attributes), self.input,
            None, None, None, self.location,
        )  # fmt: skip
        self.attributes = self.input = None
        if self.named is not None:
            payload = Payload(*astuple(payload), **self.named)
        return self.emitter.encode("span:start", payload, self.at * 1000)

    def release(self) -> None:
        self.attributes = self.input = None


class End(Record, gc=False):
    """The end of a span that went well. Any other end is encoded at once."""

    start: Start
    at: float
    seconds: float
    named: Named | None = None
    attributes: bytes | None = None
    output: Raw | None = None

    def encode(self) -> bytes:
        start = self.start
        payload = ShortPayload(
            start.make_text(), start.run_id, start.parent_id, start.name, start.kind,
            None if self.attributes is None else Raw(self.attributes), None, self.output,
            "ok", milliseconds(self.seconds),
        )  # fmt: skip
        if self.named is not None:
            payload = Payload(*astuple(payload), **self.named)
            payload.command = payload.commit = None
        return start.emitter.encode("span:end", payload, self.at * 1000)


class Delta(Record, gc=False):
    """Deltas that follow one another go as one event, with the time of the first."""

    emitter: Emitter
    at: float
    span_id: str
    run_id: str
    field: str
    text: str

    may_join = True

    def join(self, later: object) -> bool:
        if (
            type(later) is not Delta
            or (later.span_id, later.run_id, later.field) != (self.span_id, self.run_id, self.field)
            or later.at - self.at > _JOINED_SECONDS
            or self.size > _JOINED_BYTES
        ):
            return False
        self.text += later.text
        self.size += later.size
        return True

    def encode(self) -> bytes:
        payload = {"spanId": self.span_id, "runId": self.run_id, self.field: freeze(self.text)}
        return self.emitter.encode("span:delta", payload, self.at * 1000)
