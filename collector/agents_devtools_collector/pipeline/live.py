"""The live pipeline: number events, log them, acknowledge, then feed the ring and the index."""

import asyncio
import contextlib
import errno
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from agents_devtools_collector.base.terminal_log import logger
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.queries import read_rows
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.pipeline.earlier import EarlierEvents
from agents_devtools_collector.pipeline.failed_results import FailedResults, with_failed_generations
from agents_devtools_collector.pipeline.inference import Inference
from agents_devtools_collector.pipeline.intake import Intake, own_event
from agents_devtools_collector.pipeline.keeper import Keeper
from agents_devtools_collector.pipeline.otel_copies import OtelCopies
from agents_devtools_collector.pipeline.outstanding import write_what_fits
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.sources.files import Skipped
from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.sources.wire.reader import WireReader
from agents_devtools_collector.store.deltas import Deltas
from agents_devtools_collector.store.log import Log
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.references import without_blobs
from agents_devtools_collector.store.segments import SEGMENT_BYTES, Segment, encode_lines
from agents_devtools_collector.store.survey import surveyed
from agents_devtools_protocol import VERSION, Envelope, limits

# Each load has a fixed cost. A trickle of events should show at once, but a flood can be batched.
_TRICKLE_BYTES, _TRICKLE_REST_SECONDS, _FLOOD_REST_SECONDS = 64 * 1024, 0.015, 0.15
_QUIET_SECONDS = 0.5
_QUICK_TO_READ_BYTES = 256 * 1024
_BACKLOG_WORTH_A_REFRESH = 10_000
_DISCARDED = "devtools:discarded"


class LiveDataset(Dataset):
    """`accept` and `note` run on the event loop, which gives batches a single order."""

    def __init__(
        self, engine: Engine, ring_size: int, log: Log, redactor: Redactor | None, keeper: Keeper
    ) -> None:
        """Raises InputError."""
        super().__init__(engine, ring_size, Skipped())
        self.log, self.keeper = log, keeper
        self.shipping: dict[str, Callable[[], dict[str, Any]]] = {}  # the status of each shipper
        self.is_sealed = False
        self.processes: dict[str, dict[str, Any]] = {}  # the processes that said hello, by sender
        self.pauses: dict[str, dict[str, Any]] = {}  # what the page lists of each, by its id
        self.earlier = EarlierEvents(log, Packer(self.index.blobs, redactor), self.skipped)
        self.earlier_end = 0  # the last seq of the earlier sessions
        self._is_numbering = self._is_behind = log.earlier_size > 0
        self._loop = asyncio.get_running_loop()
        self._packer = Packer(self.index.blobs, redactor)
        self._deltas = Deltas(redactor)
        self._inference = Inference()
        self._inference.recall(self.earlier.last_inferred())
        self._failed_results = FailedResults()
        self._otel_copies = OtelCopies()
        self._launch: str | None = None  # of the batch that is being accepted
        kept_bytes = keeper.retention.bytes if keeper.retention else 0
        self._most_bytes = max(limits.UNRECORDED_BYTES, kept_bytes)
        wire = WireReader(self._inference.waiting_calls, keeper.commit_of, self._otel_copies.note)
        self._intake = Intake(self._append, self._report, wire)
        self._unwritten: dict[str | None, LossReport] = {}  # reports not yet on disk, by subject
        self._seq = self.earlier.last_seq()
        self._last_with_unknown_fields = 0  # the seq of the latest such batch
        self._write_error: str | None = None
        self._appending = threading.RLock()
        self._appended = threading.Event()
        log.begin_session()
        self._indexed_to = log.size

    @property
    def is_numbering(self) -> bool:
        return self._is_numbering

    def may_know(self, sender: str) -> bool:
        return self._is_numbering or sender in self._intake.senders

    async def recall(self, sender: str) -> None:
        """Look up the sender's counter. Call before accepting a batch that may be a repeat."""
        if self._is_numbering and sender not in self._intake.senders:
            counter = await asyncio.to_thread(self.earlier.next_counter, sender)
            with self._appending:
                if counter:  # if 0, any earlier events are in another recording and are no gap
                    self._intake.senders.remember(sender, counter)

    def accept(self, batch: ParsedBatch, launch: str | None = None) -> None:
        """Store a batch's new events. If the log fails, raises OSError and stores nothing."""
        if self.is_sealed:
            raise OSError(errno.EAGAIN, "the collector is stopping")
        with self._appending:
            self._launch = launch
            if batch.sender is None:
                self._otel_copies.apply(batch.envelopes)
            try:
                self._intake.accept(batch)
            finally:
                self._launch = None

    def expect(self, sender: str, first: int, events: int) -> None:
        """Note that a sender has `events` events from counter `first`, and may not send them."""
        with self._appending:
            self._intake.expect(sender, first, events)

    def note_departure(self, sender: str) -> None:
        """Note that the sender's connection closed, so the events it had queued may be lost."""
        with self._appending:
            self._intake.note_departure(sender)

    def note(self, event_type: str, payload: dict[str, Any], launch: str | None = None) -> None:
        """Record what the collector itself has noticed, so that a replay shows it too."""
        with self._appending:
            launch = launch or self.keeper.launch_of(payload.get("sender"))
            self._append_own(own_event(event_type, payload), launch)

    def _report(self, reports: Iterable[LossReport]) -> None:
        for report in reports:
            launch = self.keeper.launch_of(report.sender) or self._launch
            if not self._append_own(report.as_envelope(), launch):
                self._unwritten[report.subject] = report
                write_what_fits(self._unwritten.values(), self.log.write_in_header)

    def _append_own(self, envelope: Envelope, launch: str | None) -> bool:
        """Return False if the write failed. The event is then kept in memory and still shown."""
        seqs = self._number([envelope])
        lines, is_written = self._packer.clean(encode_lines([envelope])), True
        try:
            self.log.append_whole(lines, self.index.blobs)
        except OSError:
            is_written = False
            if not self.log.hold(lines):
                return False
        if envelope.event.type != _DISCARDED:  # a session still has those events
            self.keeper.write([envelope], lines, self.index.blobs, launch)
        self._logged(lines, seqs)
        self._appended.set()
        self.changes.notify()
        return is_written

    def show_work_of(self, senders: list[str]) -> None:
        """Show the tool requests of senders that have gone, since no results will follow."""
        with self._appending, contextlib.suppress(OSError):
            whole = [sender for sender in senders if not self._intake.lacks_events_of(sender)]
            self._append(self._inference.show_work_of(whole))

    def note_refusal(
        self, reason: str, launch: str | None = None, *, is_of_a_setting: bool = False
    ) -> None:
        """Record that an unknown number of events was refused unread. If a sender's setting is the
        cause, everything it sends will be refused, and the page shows a banner."""
        mark = {"misconfigured": True} if is_of_a_setting else {}
        self.note("devtools:refused", {"reasons": {reason[:300]: None}} | mark, launch)

    def note_soon(self, event_type: str, payload: dict[str, Any]) -> None:
        """Call `note` from another thread."""
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.note, event_type, payload)

    def stop(self) -> None:
        for sender in self._intake.senders_with_more():
            self.note_departure(sender)
        super().stop()
        self._appended.set()

    def status(self) -> dict[str, Any]:
        recording = self.log.path and str(self.log.path)
        error = self.error or self._write_error
        return (
            super().status()
            | self.keeper.status()
            | {
                "recording": recording,
                "error": error,
                "progress": self.earlier.progress if self._is_numbering and not error else None,
                "processes": list(self.processes.values()),
                "pauses": list(self.pauses.values()),
                "sendersWithHiddenWork": self._inference.senders_with_hidden_work()[-100:],
                "warning": self.log.warning,
                "shipping": {kind: status() for kind, status in self.shipping.items()},
            }
        )

    def _append(self, envelopes: list[Envelope]) -> None:
        if not envelopes:
            return
        try:
            self._store(envelopes)
        except OSError as error:
            if self._write_error is None:
                logger().error("cannot write the log; refusing events", cause=error.strerror)
            self._write_error = (
                f"Events are being refused: cannot write the log ({error.strerror})."
            )
            raise
        else:
            self._write_error = None
            self._appended.set()
        finally:
            self.changes.notify()

    def _store(self, envelopes: list[Envelope]) -> None:
        if not self.log.path and self.log.size - self._indexed_to > limits.UNRECORDED_BYTES:
            raise OSError(errno.EAGAIN, "the index is too far behind")
        envelopes = self._inference.apply(with_failed_generations(envelopes))
        envelopes = self._failed_results.apply(envelopes)
        envelopes = surveyed(self._deltas.apply(envelopes))
        seqs = self._number(envelopes)
        self._packer.pack(envelopes)
        if envelopes.has_unknown_fields:
            self._last_with_unknown_fields = seqs[-1]
        lines = self._packer.clean(encode_lines(envelopes))
        self.log.append_whole(lines, self.index.blobs)
        self._inference.written()
        self._deltas.written()
        self.keeper.write(envelopes, lines, self.index.blobs, self._launch)
        self._logged(lines, seqs)
        if losses := self._packer.blob_reader.losses():
            self._report(losses)

    def _number(self, envelopes: list[Envelope]) -> range:
        now = round(time.time() * 1000)
        seqs = range(self._seq + 1, self._seq + 1 + len(envelopes))
        for envelope, seq in zip(envelopes, seqs, strict=True):
            envelope.v = VERSION
            envelope.seq = seq
            envelope.received_at = now
        return seqs

    def _logged(self, lines: bytes, seqs: range) -> None:
        self._seq = seqs[-1]
        if self._unwritten and not self.log.holds_lines:
            self._unwritten = {}
        if not self._is_behind:
            self.ring.add(Segment(lines, seqs))

    def _catch_up(self) -> Iterator[Segment]:
        """Read the earlier sessions, then what was logged meanwhile, until the ring has all."""
        yield from self._into_ring(self.log.earlier_size)
        self.earlier_end = self.ring.last_seq
        self.earlier.read_to = self._indexed_to  # skips this session's header
        while self.log.size - self.earlier.read_to > _QUICK_TO_READ_BYTES:
            yield from self._into_ring(self.log.size)
        with self._appending:
            last = list(self._into_ring(self.log.size))
            self._intake.add_earlier(self.earlier.senders)
            self._seq = self.ring.last_seq
            self._indexed_to, self._is_behind = self.log.size, False
            self._intake.resume_losses(self.earlier)
            self._is_numbering = False  # last, or a query could miss those losses
        self.changes.notify()
        yield from last

    def _into_ring(self, end: int) -> Iterator[Segment]:
        for segment in self.earlier.segments(end):
            self.ring.add(segment)
            yield segment

    def _work(self) -> None:
        for segment in self._catch_up() if self._is_numbering else ():
            self._load(segment.lines, segment.has_unknown_fields)
        refreshed = 0
        while not self.is_closed:
            self._appended.clear()
            if self._indexed_to < self.log.size:
                lines, self._indexed_to = self.log.take_lines(self._indexed_to, SEGMENT_BYTES)
                if lines:
                    has_unknown = self._last_with_unknown_fields > self.index.last_seq
                    self._load(without_blobs(lines), has_unknown)
                self.log.forget(self._indexed_to)
                if not self.log.path and self.index.size > self._most_bytes:
                    self._discard_older_half()
                if self.log.size - self._indexed_to < SEGMENT_BYTES // 2:
                    is_trickle = len(lines) < _TRICKLE_BYTES
                    time.sleep(_TRICKLE_REST_SECONDS if is_trickle else _FLOOD_REST_SECONDS)
            elif self.index.last_seq - refreshed < _BACKLOG_WORTH_A_REFRESH:
                self._appended.wait()
            elif not self._appended.wait(_QUIET_SECONDS):
                refreshed = self.index.last_seq
                self.index.refresh_all()

    def _discard_older_half(self) -> None:
        whole, self.index = self.index, self.index.newer_half()
        self.discarded += whole.events - self.index.events
        [last] = read_rows(whole, "horizon", {"until": self.index.starts_after})
        reason = f"over {self._most_bytes / 2**30:.3g} GiB"
        report = {"count": self.discarded, "until": last["ms"], "reasons": {reason: None}}
        self.note_soon(_DISCARDED, report)
        self.index.blobs.discard_until(self.index.starts_after)
        whole.close()
        self.changes.notify()
