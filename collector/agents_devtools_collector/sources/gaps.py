"""Find what a recording lacks.

A collector numbers every line of a session, and a client every event, so a number that is left out
is a loss. An export may leave out what it likes, and is not checked.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter

from msgspec import DecodeError, json

from agents_devtools_collector.store.entries import Fields, event_of, to_milliseconds
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_protocol import NO_TIME, Envelope, channel_for

COUNTER_GAP = "a gap in a sender's counter"
_REMOVED, _UNREADABLE = "lines removed from the file", "unreadable lines"
_MOST_REPORTS = 100
_OWN_CHANNEL = channel_for("devtools:missing")
_first = attrgetter("first")


@dataclass(slots=True)
class _Gap:
    """Numbers that are left out, with the seqs and times of the events on either side."""

    first: int
    count: int
    after: int
    before: int
    since: float
    until: float
    received_at: float
    unreadable: int = 0


@dataclass(slots=True)
class _Numbers:
    """A session's seqs, or a sender's counters."""

    next: int
    seq: int = 0
    ms: float = NO_TIME
    gaps: list[_Gap] = field(default_factory=list)

    def add(self, number: int, envelope: Envelope, unreadable: int = 0) -> None:
        seq, ms = envelope.seq or 0, event_of(envelope).timestamp
        if number < self.next:
            self._fill(number)
            return
        if count := number - self.next:
            since, until = sorted((self.ms, ms))
            arrival = envelope.received_at or 0
            self.gaps.append(
                _Gap(self.next, count, self.seq, seq, since, until, arrival, unreadable)
            )
        self.next, self.seq, self.ms = number + 1, seq, ms

    def _fill(self, number: int) -> None:
        """Take a late number out of its gap. A repeated number is in no gap."""
        place = bisect_right(self.gaps, number, key=_first) - 1
        if place >= 0 and number < (end := (gap := self.gaps[place]).first + gap.count):
            parts = (
                replace(gap, count=number - gap.first),
                replace(gap, first=number + 1, count=end - number - 1, unreadable=0),
            )
            self.gaps[place : place + 1] = [part for part in parts if part.count]


class Gaps:
    """Follows one file, or the parts of one that is still growing."""

    def __init__(self, *, checks_numbers: bool = True, begins_late: bool = False) -> None:
        """A part that `begins_late` in its file has no gap before its first event."""
        self._begins_late = begins_late
        self.standing: dict[str, LossReport] = {}  # by subject; a later report replaces an earlier
        self.skipped_lines = 0
        self._checks_numbers = self._is_checked = checks_numbers
        self._created_at: float | None = None  # until the first event after a header
        self._is_recording = False
        self._seqs: _Numbers | None = None
        self._senders: dict[str, _Numbers] = {}
        self._found: list[LossReport] = []
        self._reported: list[LossReport] = []  # what the file already says is missing
        self._refusals: list[tuple[int, float]] = []  # each with its seq and time of arrival
        self._unwritten: list[LossReport] = []
        self._unreadable = 0  # lines since the last event
        self._ms: float = NO_TIME

    def begin_session(self, header: Fields) -> None:
        self._is_recording = True
        with suppress(DecodeError):
            self._created_at = to_milliseconds(json.decode(header.get("createdAt", b"null")))
        with suppress(DecodeError, RecursionError):
            self._unwritten += json.decode(header.get("unwritten", b"[]"), type=list[LossReport])

    def skip_line(self) -> None:
        self._unreadable += self._is_recording
        self.skipped_lines += self._is_recording

    def follow(self, envelopes: list[Envelope]) -> None:
        if not envelopes or (first := envelopes[0]).seq is None:
            return
        if self._created_at is not None:
            self._begin(first.seq, first.received_at, self._created_at)
        if self._is_checked:
            self._follow_seqs(envelopes)
        self._follow_senders(envelopes)
        self._ms = event_of(envelopes[-1]).timestamp
        if self._unreadable and not (self._is_checked and self._seqs):
            self._report_unreadable(event_of(first).timestamp)
        self._unreadable = 0

    def reports(self, others: list[LossReport], *, is_finished: bool = True) -> list[LossReport]:
        """The losses found here and `others`, less those that the file already reports. Call it
        once, at the end. Unless the file `is_finished`, a torn last line is no loss, because its
        sender got no answer and will send it again."""
        if self._unreadable and is_finished:
            self._report_unreadable(self._ms)
        self._close_numbers()
        new = [one for one in _few(self._found) + others if one not in self._reported]
        return new + list(self._from_headers())

    def _begin(self, seq: int, received_at: float | None, created_at: float) -> None:
        # An export is made after its events have arrived, and a recording before.
        self._is_checked = self._checks_numbers and (received_at or 0) >= created_at
        self._created_at = None
        if self._seqs is not None and (seq < self._seqs.next or not self._is_checked):
            self._close_numbers()  # another file was joined to this one
        if self._seqs is None and self._is_checked:
            is_first = self._ms == NO_TIME and not self._begins_late
            self._seqs = _Numbers(min(seq, 1) if is_first else seq)

    def _follow_seqs(self, envelopes: list[Envelope]) -> None:
        if (seqs := self._seqs) is None:
            return
        last = envelopes[-1]
        end = seqs.next + len(envelopes)
        if envelopes[0].seq == seqs.next and last.seq == end - 1:
            seqs.next, seqs.seq, seqs.ms = end, end - 1, event_of(last).timestamp
            return
        for place, envelope in enumerate(envelopes):
            if envelope.seq is not None:
                seqs.add(envelope.seq, envelope, 0 if place else self._unreadable)

    def _follow_senders(self, envelopes: list[Envelope]) -> None:
        senders = self._senders
        for envelope in envelopes:
            if envelope.channel == _OWN_CHANNEL:
                self._read_report(envelope)
            if (counter := envelope.counter) is None or (sender := envelope.sender) is None:
                continue
            if (numbers := senders.get(sender)) is None:
                # It may have sent its first events to another collector.
                numbers = senders[sender] = _Numbers(counter)
            try:  # this runs for every line, so the usual case makes no call
                if counter == numbers.next:
                    numbers.ms, numbers.seq = envelope.event.timestamp, envelope.seq or 0
                    numbers.next = counter + 1
                    continue
            except AttributeError:  # it is kept as text, for its unknown fields
                pass
            numbers.add(counter, envelope)
            if not self._is_checked:
                numbers.gaps.clear()

    def _read_report(self, envelope: Envelope) -> None:
        event = event_of(envelope)
        if is_refusal(envelope):
            self._refusals.append((envelope.seq or 0, envelope.received_at or 0))
        elif event.type != "devtools:dropped" and (report := LossReport.in_envelope(envelope)):
            if report.subject is not None:
                self.standing[report.subject] = report
            else:
                self._reported.append(report)

    def _report_unreadable(self, until: float) -> None:
        count, since = self._unreadable, min(self._ms, until)
        self._found.append(_missing({_UNREADABLE: count}, None, since, until))

    def _close_numbers(self) -> None:
        """Report the gaps. A lost line leaves one in the seqs and in a counter, but counts once."""
        lines = self._seqs.gaps if self._seqs else []
        told = {(one.sender, one.first) for one in self._reported}
        for sender, numbers in self._senders.items():
            for gap in numbers.gaps:
                reasons: dict[str, int] = {}
                left, place = gap.count, bisect_left(lines, gap.after, key=_first)
                while left and place < len(lines) and lines[place].first < gap.before:
                    left -= _take(lines[place], left, reasons)
                    if not lines[place].count:
                        del lines[place]
                if left and (sender, gap.first) not in told and not self._was_refused(gap):
                    reasons[COUNTER_GAP] = left
                if reasons:
                    self._found.append(_missing(reasons, sender, gap.since, gap.until))
            numbers.gaps = []
        for gap in lines:
            _take(gap, gap.count, reasons := {})
            since = gap.until if gap.since == NO_TIME else gap.since
            self._found.append(_missing(reasons, None, since, gap.until))
        self._seqs, self._refusals = None, []

    def _was_refused(self, gap: _Gap) -> bool:
        """A refusal is recorded before the gap, or at the end of the batch that shows it."""
        place = bisect_right(self._refusals, (gap.after, float("inf")))
        return place < len(self._refusals) and self._refusals[place][1] <= gap.received_at

    def _from_headers(self) -> Iterator[LossReport]:
        """The losses that a collector could not write, unless a later session made up for them."""
        for report in self._unwritten:
            later = self.standing.get(report.subject or "")
            numbers = self._senders.get(report.sender or "")
            if numbers and report.first is not None and numbers.next > report.first:
                continue
            if later is None or (report.sender and (later.count or 0) < (report.count or 0)):
                self.standing[report.subject or ""] = report
                yield report


def is_refusal(envelope: Envelope) -> bool:
    """Whether it reports events that were refused for good, and so leave a gap in a counter."""
    event = event_of(envelope)
    if event.type == "devtools:refused":
        return b'"id":' not in bytes(event.payload)
    return event.type == "devtools:dropped" and b"refused with status" in bytes(event.payload)


def _take(lines: _Gap, most: int, reasons: dict[str, int]) -> int:
    taken = min(lines.count, most)
    unreadable = min(lines.unreadable, taken)
    lines.count -= taken
    lines.unreadable -= unreadable
    for reason, count in ((_UNREADABLE, unreadable), (_REMOVED, taken - unreadable)):
        if count:
            reasons[reason] = reasons.get(reason, 0) + count
    return taken


def _missing(reasons: dict[str, int], sender: str | None, since: float, until: float) -> LossReport:
    return LossReport(
        type="devtools:missing",
        count=sum(reasons.values()),
        reasons=dict(reasons),
        sender=sender,
        since=since,
        until=until,
    )


def _few(reports: list[LossReport]) -> list[LossReport]:
    """Merge the reports past a limit, since a filtered file may have a gap at every line."""
    if not (rest := reports[_MOST_REPORTS:]):
        return reports
    reasons: dict[str, int] = {}
    for report in rest:
        for reason, count in report.reasons.items():
            reasons[reason] = reasons.get(reason, 0) + (count or 0)
    since, until = min(one.since for one in rest), max(one.until or 0 for one in rest)
    return [*reports[:_MOST_REPORTS], _missing(reasons, None, since, until)]
