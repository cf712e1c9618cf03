"""Track events that exist but are not in the log: refused for a full disk, or never sent.

They may still arrive. So each report replaces the earlier ones about the same events, and a report
with a count of 0 withdraws them.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from zlib import crc32

from msgspec import json, structs

from agents_devtools_collector.store.entries import event_of
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_protocol import Envelope

_MOST_REMEMBERED = 1_000
_MOST_LISTED = 16
_DIGESTED_BYTES = 1024
_OTHERS = "others"
_LEFT = "still unsent when the connection ended"


@dataclass
class _Missing:
    report: LossReport  # the latest one; its count is 0 until the first is yielded
    end: int  # the counter after the last missing event
    last_batch: int | None = None  # starts a batch that may arrive after its sender left


class Outstanding:
    """Each method yields the report that is now due, if there is one."""

    def __init__(self) -> None:
        self._of_senders: dict[str, _Missing] = {}
        self._unnumbered: dict[str, LossReport] = {}

    def __bool__(self) -> bool:
        return bool(self._of_senders or self._unnumbered)

    def __contains__(self, sender: str) -> bool:
        return sender in self._of_senders

    def resume(self, report: LossReport) -> None:
        """Continue from a report of an earlier session."""
        if report.id is not None:
            self._unnumbered[report.id] = report
        elif report.sender and report.count and report.first is not None:
            self._of_senders[report.sender] = _Missing(report, report.first + report.count)

    def left(self, sender: str, stored: int, first: int | None, end: int) -> Iterator[LossReport]:
        """Note that a sender left with unsent events up to the counter `end`. `stored` is the first
        counter that the log lacks, and `first` starts a batch that may still arrive."""
        if end > stored:
            now = time.time() * 1000
            self._note_missing(sender, end, _LEFT, None, now, now).last_batch = first
        return self._due(sender, stored)

    def refused(
        self, sender: str, stored: int, end: int, reason: str, batch: list[Envelope]
    ) -> Iterator[LossReport]:
        self._note_missing(sender, end, reason, "refused", *_times(batch))
        return self._due(sender, stored)

    def stored(self, sender: str, first: int, end: int) -> Iterator[LossReport]:
        """Note a stored batch. Unless it is `last_batch`, its sender is delivering again."""
        if (missing := self._of_senders.get(sender)) and first != missing.last_batch:
            missing.end = end
        return self._due(sender, end)

    def _due(self, sender: str, stored: int) -> Iterator[LossReport]:
        if (missing := self._of_senders.get(sender)) is None:
            return
        count = max(missing.end - stored, 0)
        if not count:
            del self._of_senders[sender]
        if count != missing.report.count:
            reasons: dict[str, int | None] = dict.fromkeys(missing.report.reasons, count)
            missing.report = structs.replace(
                missing.report, first=stored, count=count, reasons=reasons
            )
            yield missing.report

    def refused_unnumbered(
        self, key: str, reason: str, batch: list[Envelope]
    ) -> Iterator[LossReport]:
        """`key` is the batch's `fingerprint`."""
        if key not in self._unnumbered:
            key = key if len(self._unnumbered) < _MOST_REMEMBERED else f"{_OTHERS}-{id(self):x}"
            since, until = _times(batch)
            count = len(batch)
            if earlier := self._unnumbered.get(key):
                since, count = earlier.since, count + (earlier.count or 0)
            self._unnumbered[key] = report = LossReport(
                type="devtools:refused",
                id=key,
                count=count,
                reasons={reason: count},
                since=since,
                until=until,
            )
            yield report

    def stored_unnumbered(self, key: str) -> Iterator[LossReport]:
        if report := self._unnumbered.pop(key, None):
            yield report.taken_back()

    def _note_missing(
        self, sender: str, end: int, reason: str, state: str | None, since: float, until: float
    ) -> _Missing:
        if sender not in self._of_senders and len(self._of_senders) >= _MOST_REMEMBERED:
            del self._of_senders[next(iter(self._of_senders))]
        report = LossReport(
            type="devtools:client:unsent",
            sender=sender,
            count=0,
            reasons={reason: 0},
            state=state,
            since=since,
            until=until,
        )
        missing = self._of_senders.setdefault(sender, _Missing(report, end))
        missing.end = max(missing.end, end)
        return missing


def fingerprint(batch: list[Envelope]) -> str:
    """Identify a batch whose sender does not number its events, so that a resend is noticed."""
    first, last = event_of(batch[0]), event_of(batch[-1])
    ends = f"{first.type} {first.timestamp} {last.timestamp}".encode(errors="replace")
    return f"{len(batch)}-{crc32(memoryview(first.payload)[:_DIGESTED_BYTES], crc32(ends)):08x}"


def write_what_fits(reports: Iterable[LossReport], write: Callable[[bytes], bool]) -> None:
    """Pass the reports to `write` as JSON, merging more and more of them until they fit."""
    listed = [report for report in reports if report.count != 0]
    listed[_MOST_LISTED:] = _added_up(listed[_MOST_LISTED:])
    while not write(json.encode(listed)) and len(listed) > 1:
        listed[-2:] = _added_up(listed[-2:])


def _added_up(reports: list[LossReport]) -> list[LossReport]:
    if not reports:
        return []
    count = sum(report.count or 0 for report in reports)
    since = min(report.since for report in reports)
    total = LossReport(
        type="devtools:refused",
        id=f"{_OTHERS}-{since}",
        count=count,
        reasons=dict.fromkeys(reports[0].reasons, count),
        since=since,
        until=max(report.until or since for report in reports),
    )
    return [total]


def _times(batch: list[Envelope]) -> tuple[float, float]:
    """Return the time from just before the batch until now, as more may be queued behind it."""
    now = time.time() * 1000
    times = [event_of(envelope).timestamp for envelope in batch] or [now]
    return min(times) - 0.001, max(*times, now)
