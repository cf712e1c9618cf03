"""The messages so far, as shared values: a call then costs what is new, and not all it was sent."""

from collections.abc import Iterable

from msgspec import Raw, json

from agents_devtools_collector.conversation.calls import Source
from agents_devtools_collector.conversation.spans import SpanWriter
from agents_devtools_collector.store.shared_values import STAND_IN, Shared, Unstored
from agents_devtools_collector.store.survey import SHORT
from agents_devtools_protocol import Envelope, limits
from agents_devtools_protocol.values import Object

_FAN_OUT = 8

Messages = tuple[Shared, ...]


def shared(value: object) -> Shared:
    return Shared(json.encode(value))


def is_long(value: Shared) -> bool:
    """Whether a span refers to it. A huge one is left to the usual limits of an event."""
    return SHORT <= len(value.text) <= limits.EVENT_BYTES


def extended(history: Messages, messages: Iterable[Shared]) -> Messages:
    """Eight subtrees of one height are joined, so a history is a few blobs at any length."""
    for message in messages:
        history += (message,)
        while len(history) >= _FAN_OUT and history[-_FAN_OUT].height == history[-1].height:
            joined = Shared(b"", history[-_FAN_OUT:], history[-1].height + 1)
            history = (*history[:-_FAN_OUT], joined)
    return history


class SharingWriter(SpanWriter):
    def __init__(self, marks: Object) -> None:
        super().__init__(marks)
        self._values: list[Shared] = []

    def stand_in(self, value: Shared) -> Raw:
        """Stand in for a value of the next event. Call it in the order of the event's members."""
        self._values.append(value)
        return STAND_IN

    def output(self, value: Shared | None) -> Raw | None:
        if value is None:
            return None
        return self.stand_in(value) if is_long(value) else Raw(value.text)

    def list_of(self, messages: Messages) -> Raw | None:
        return self.stand_in(Shared(b"", messages)) if messages else None

    def write(self, event_type: str, source: Source, payload: Object, now: float) -> Envelope:
        event = super().write(event_type, source, payload, now)
        event.seq = 0  # as if recorded: nothing is left to infer
        if self._values:
            event.blobs, self._values = Unstored(self._values), []
        return event
