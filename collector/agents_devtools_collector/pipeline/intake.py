"""Store each of a sender's events once, by its counter, and report the events that never arrive."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from agents_devtools_collector.pipeline.earlier import EarlierEvents, Senders
from agents_devtools_collector.pipeline.outstanding import Outstanding, fingerprint
from agents_devtools_collector.sources.gaps import COUNTER_GAP, is_refusal
from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.sources.wire.reader import WireReader
from agents_devtools_collector.store.entries import event_of
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_protocol import Envelope
from agents_devtools_protocol.values import envelope as make_envelope


class Intake:
    """Not thread-safe. `append` must raise OSError if it stored nothing."""

    def __init__(
        self,
        append: Callable[[list[Envelope]], None],
        report: Callable[[Iterable[LossReport]], None],
        wire: WireReader,
    ) -> None:
        self.senders = Senders()
        self._append, self._report, self._wire = append, report, wire
        self._queued: dict[str, int] = {}  # the end counter of each sender with queued events
        self._outstanding = Outstanding()

    def accept(self, batch: ParsedBatch) -> None:
        if batch.sender is None or batch.first is None:
            self._accept_unnumbered(batch.envelopes + _refusal(batch.refused.values()))
        elif batch.queued and not (batch.envelopes or batch.refused):
            self.expect(batch.sender, batch.first, batch.queued)
        else:
            self._accept_numbered(batch, batch.sender, batch.first)

    def expect(self, sender: str, first: int, events: int) -> None:
        self._queued.pop(sender, None)
        stored = max(self.senders.get(sender, 0), first)
        self._report(self._outstanding.left(sender, stored, first, first + events))

    def note_departure(self, sender: str) -> None:
        if (end := self._queued.pop(sender, None)) is not None:
            stored = self.senders.get(sender, end)
            self._report(self._outstanding.left(sender, stored, None, end))

    def senders_with_more(self) -> list[str]:
        return list(self._queued)

    def lacks_events_of(self, sender: str) -> bool:
        return sender in self._outstanding

    def add_earlier(self, senders: Senders) -> None:
        for sender, counter in self.senders.items():
            senders.remember(sender, counter)
        self.senders = senders

    def resume_losses(self, earlier: EarlierEvents) -> None:
        """Report what earlier sessions lost, and withdraw reports of events that came later."""
        self._report(earlier.losses())
        for subject, report in earlier.gaps.standing.items():
            if report.count and subject not in self._outstanding:
                self._outstanding.resume(report)
                if (stored := self.senders.get(subject, 0)) > (report.first or 0):
                    self._report(self._outstanding.stored(subject, 0, stored))

    def _accept_unnumbered(self, envelopes: list[Envelope]) -> None:
        if not envelopes:
            return
        key = fingerprint(envelopes)  # taken first, since `_append` changes the envelopes
        try:
            self._append(envelopes)
        except OSError as error:
            self._report(self._outstanding.refused_unnumbered(key, _cause(error), envelopes))
            raise
        if self._outstanding:
            self._report(self._outstanding.stored_unnumbered(key))

    def _accept_numbered(self, batch: ParsedBatch, sender: str, first: int) -> None:
        envelopes, refused = batch.envelopes, batch.refused
        size = len(envelopes) + len(refused)
        places = (
            (place for place in range(size) if place not in refused) if refused else range(size)
        )
        for envelope, place in zip(envelopes, places, strict=True):
            envelope.sender = sender
            envelope.counter = first + place
            envelope.isolate = batch.isolate
        stored, end = self.senders.get(sender, first), first + size
        if stored > first:
            envelopes = [one for one in envelopes if (one.counter or 0) >= stored]
        elif stored < first and not any(map(is_refusal, envelopes)):
            envelopes = [_gap(sender, stored, first, envelopes), *envelopes]
        if causes := [cause for place, cause in refused.items() if first + place >= stored]:
            [refusal] = _refusal(causes)
            # The refusal carries the last counter, so that a restart sees no gap here.
            refusal.sender, refusal.counter = sender, end - 1 if size - 1 in refused else None
            envelopes = [*envelopes, refusal]
        if batch.is_wire:
            envelopes = self._wire.read(sender, envelopes)
        try:
            self._append(envelopes)
        except OSError as error:
            self.senders.remember(sender, stored)
            end, cause = end + batch.queued, _cause(error)
            self._report(self._outstanding.refused(sender, stored, end, cause, envelopes))
            raise
        self.senders.remember(sender, end)
        if batch.is_wire:
            self._wire.written(sender)
        if batch.queued:
            self._queued[sender] = end + batch.queued
        else:
            self._queued.pop(sender, None)
        if self._outstanding and end > stored:
            self._report(self._outstanding.stored(sender, first, end))


def own_event(event_type: str, payload: dict[str, Any]) -> Envelope:
    return make_envelope(event_type, None, None, payload, round(time.time() * 1000))


def _cause(error: OSError) -> str:
    return f"cannot write the log: {error.strerror}"


def _gap(sender: str, stored: int, first: int, envelopes: list[Envelope]) -> Envelope:
    until = event_of(envelopes[0]).timestamp if envelopes else time.time() * 1000
    count = first - stored
    return LossReport(
        type="devtools:missing",
        sender=sender,
        first=stored,
        count=count,
        reasons={COUNTER_GAP: count},
        since=until - 0.001,
        until=until,
    ).as_envelope()


def _refusal(causes: Iterable[str]) -> list[Envelope]:
    reasons = Counter(causes)
    payload = {"count": reasons.total(), "reasons": reasons}
    return [own_event("devtools:refused", payload)] if reasons else []
