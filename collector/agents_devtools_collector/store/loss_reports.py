"""The events in which the collector reports a loss. See docs/events.md."""

from typing import Literal, Self

from msgspec import DecodeError, Struct, json, structs, to_builtins

from agents_devtools_collector.store.entries import event_of
from agents_devtools_protocol import Envelope
from agents_devtools_protocol.values import envelope

Kind = Literal["devtools:missing", "devtools:refused", "devtools:client:unsent"]


class LossReport(Struct, kw_only=True, omit_defaults=True):
    """Says that events were lost between `since` and `until`, in epoch milliseconds."""

    type: Kind
    since: float
    until: float | None = None
    count: int | None = None
    reasons: dict[str, int | None] = {}
    sender: str | None = None
    first: int | None = None  # the sender's counter for the first lost event
    id: str | None = None  # identifies a batch that had no sender
    state: str | None = None

    @classmethod
    def in_envelope(cls, given: Envelope) -> Self | None:
        event = event_of(given)
        try:
            payload = json.decode(event.payload, type=dict[str, object])
            whole = payload | {"type": event.type, "since": event.timestamp}
            return json.decode(json.encode(whole), type=cls)
        except (DecodeError, RecursionError):
            return None

    @property
    def subject(self) -> str | None:
        """A later report with the same subject replaces this one."""
        return self.sender if self.type == "devtools:client:unsent" else self.id

    def taken_back(self) -> Self:
        return structs.replace(self, count=0, reasons={})

    def as_envelope(self) -> Envelope:
        payload = to_builtins(self) | ({"level": "warn"} if self.count != 0 else {})
        return envelope(payload.pop("type"), None, None, payload, payload.pop("since"))
