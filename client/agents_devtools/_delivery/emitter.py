"""Where one agent instance's events go: to the base emitter, then to the collector."""

import os
from collections.abc import Callable
from time import time
from typing import Any, Self

from msgspec import Raw, Struct, json

from agents_devtools._delivery.registry import transport_for
from agents_devtools._delivery.transport import Transport
from agents_devtools._values.encoding import describe, freeze, text
from agents_devtools._values.walk import class_name
from agents_devtools_protocol import channel_for

Base = Callable[[dict[str, Any]], object]

_encode = json.Encoder().encode


# The protocol's `Event` and `Envelope` with only what a client fills in, which encode faster.
class _Event(Struct, gc=False, omit_defaults=True):
    type: str
    agent: str
    name: str | None = None
    payload: object = None
    timestamp: float = 0


class _Envelope(Struct, gc=False):
    channel: str
    event: _Event


class Emitter(Struct):
    transport: Transport | None
    base: Base | None
    agent: str
    name: str | None
    captures_content: bool
    is_on: bool = False
    open_work: set[str] = set()
    queue: Transport | None = None  # the transport, unless a base needs each event at once

    def __post_init__(self) -> None:
        self.is_on = self.transport is not None or self.base is not None
        self.open_work = set() if self.transport is None else self.transport.open_work
        self.queue = self.transport if self.base is None else None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """An unpickled copy reports to the same collector, but has no base."""
        url = self.transport and self.transport.url
        return _unpickle, (url, self.agent, self.name, self.captures_content)

    def describe(self, error: BaseException) -> str:
        """Without content, give only the class, because a message may quote the user's data."""
        return describe(error) if self.captures_content else text(class_name(type(error)))

    def report(self, event_type: str, payload: dict[str, Any]) -> None:
        """Send a payload of ours that holds users' values; fields that are None are left out."""
        if self.is_on:
            known = {key: value for key, value in payload.items() if value is not None}
            self.send(event_type, {key: freeze(value) for key, value in known.items()})

    def encode(self, event_type: str, payload: object, at: float) -> bytes:
        event = _Event(event_type, self.agent, self.name, payload, at)
        return _encode(_Envelope(channel_for(event_type), event))

    def send(self, event_type: str, payload: Any, base_has_it: bool = False, at: float = 0) -> None:
        """Send a payload that is safe to encode as it is. Never raises.

        Only a deferred job gives `at`, the epoch milliseconds at which the event happened.
        """
        try:
            entry = self.encode(event_type, payload, at or time() * 1000)
            if self.base is not None and not base_has_it:
                self.emit_to_base(json.decode(entry)["event"])
            if self.transport is not None:
                is_deferred = at and self.base is None
                (self.transport.put_deferred if is_deferred else self.transport.put)(entry)
        except Exception:
            self.count_loss()

    def defer(self, job: Callable[[], None], size: int, is_event: bool = True) -> None:
        """Have the transport's thread run `job`, which holds `size` bytes. With a base it runs at
        once, because only the agent's own threads may call the base. Never raises."""
        try:
            if self.base is not None:
                job()
            elif self.transport is not None:
                self.transport.defer(job, size, is_event)
        except Exception:
            self.count_loss()

    def queue_whole(self, event_type: str, event: dict[str, Raw]) -> None:
        """Send an event that may have extra fields. It goes to the collector, not to the base."""
        if self.transport is not None:
            self.transport.put(_encode({"channel": channel_for(event_type), "event": event}))

    def emit_to_base(self, event: dict[str, Any]) -> None:
        if self.base is not None:
            try:
                self.base(event)
            except Exception:  # a failing base must not stop the agent or our own delivery
                pass

    def count_loss(self) -> None:
        try:
            if self.transport is not None:
                self.transport.count_loss("could not be encoded")
        except Exception:  # the recursion limit was reached
            pass


OFF = Emitter(None, None, "", None, False)


def _unpickle(url: str | None, agent: str, name: str | None, captures_content: bool) -> Emitter:
    transport = transport_for(url) if url and not is_switched_off() else None
    return Emitter(transport, None, agent, name, captures_content)


def is_switched_off() -> bool:
    return os.environ.get("AGENTS_DEVTOOLS", "").strip().lower() in ("0", "false", "no", "off")
