"""Turn the entries of `/wire` into events. Those whose type is not `wire:…` are events already."""

from collections.abc import Callable

from cachetools import LRUCache
from msgspec import DecodeError, json, structs

from agents_devtools_collector.conversation.tracked import TrackedCall
from agents_devtools_collector.sources.wire.exchanges import Exchanges
from agents_devtools_collector.sources.wire.waits import Waits
from agents_devtools_protocol import Envelope, Event
from agents_devtools_protocol.values import envelope

_MOST_SENDERS = 1_000
_OF_AN_EXCHANGE = ("wire:request", "wire:response", "wire:chunks", "wire:end")


class _Sender:
    def __init__(self, exchanges: Exchanges) -> None:
        self.exchanges, self.waits = exchanges, Waits()
        self.next_counter = 0
        self.unwritten: list[Envelope] = []


class WireReader:
    """The events get no counter, since an entry may become any number of them."""

    def __init__(
        self,
        waiting_calls: Callable[[str], list[TrackedCall]],
        commit_of: Callable[[str], str | None],
        note_otel_span: Callable[[str, str], None],
    ) -> None:
        self._note_otel_span = note_otel_span
        self._waiting_calls, self._commit_of = waiting_calls, commit_of
        self._senders: LRUCache[str, _Sender] = LRUCache(_MOST_SENDERS)

    def read(self, name: str, entries: list[Envelope]) -> list[Envelope]:
        """Until `written` is called, the same events are given again with any new ones."""
        if (sender := self._senders.get(name)) is None:
            exchanges = Exchanges(self._commit_of(name), self._note_otel_span)
            sender = self._senders[name] = _Sender(exchanges)
        for entry in entries:
            if entry.counter is None:  # the collector's own report of a gap
                sender.unwritten.append(entry)
            elif entry.counter >= sender.next_counter:
                sender.next_counter = entry.counter + 1
                for one in self._translated(name, sender, entry):
                    one.sender, one.counter, one.isolate = name, None, entry.isolate
                    sender.unwritten.append(one)
        # The pipeline changes what it is given, also if it then fails to store it.
        return [structs.replace(one, event=structs.replace(one.event)) for one in sender.unwritten]

    def written(self, name: str) -> None:
        self._senders[name].unwritten = []

    def _translated(self, name: str, sender: _Sender, entry: Envelope) -> list[Envelope]:
        event = entry.event
        try:
            if event.type == "wire:tick":
                return list(sender.waits.reports(event, self._waiting_calls(name)))
            if event.type == "wire:exit":
                return self._exited(name, sender, event)
            if event.type in _OF_AN_EXCHANGE:
                sender.exchanges.take(event)
            elif not event.type.startswith("wire:"):
                sender.exchanges.events.append(entry)
            events, sender.exchanges.events = sender.exchanges.events, []
            for one in () if entry.isolate else events:
                sender.waits.see(one.event)
        except (DecodeError, ValueError, RecursionError):
            refusal = {"count": 1, "reasons": {f"a malformed {event.type[:40]}": 1}}
            return [envelope("devtools:refused", None, None, refusal, event.timestamp)]
        return events

    def _exited(self, name: str, sender: _Sender, event: Event) -> list[Envelope]:
        # What is not written yet may hold a request for a tool that the tracker has not seen.
        may_wait = any(b'"tool' in bytes(one.event.payload) for one in sender.unwritten)
        if not (may_wait or sender.waits.has_open_spans or self._waiting_calls(name)):
            return []
        ending = {"sender": name} | json.decode(event.payload, type=dict[str, str])
        return [envelope("devtools:client:ended", event.agent, event.name, ending, event.timestamp)]
