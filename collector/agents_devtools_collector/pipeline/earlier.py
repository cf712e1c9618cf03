"""Read what a recording held before this session, once, while new events are being accepted."""

import contextlib
from collections.abc import Iterator

from msgspec import DecodeError, Raw, Struct, json

from agents_devtools_collector.sources.detection import UnknownFormat
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.sources.gaps import Gaps
from agents_devtools_collector.store.blob_reader import BlobReader
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.log import Log
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import Segment, numbered
from agents_devtools_protocol import Envelope, limits
from agents_devtools_protocol.messages import Counter

_RECALLED_BYTES, _RECALLED_EVENTS = 4 * limits.MIB, 1_000


def _is_of_an_inferred_run(line: bytes) -> bool:
    marks = b'"ownRunId":', b'"inferred":', b'"withdrawn":', b'"remoteParent":'
    return any(mark in line for mark in marks)


class Senders(dict[str, int]):
    """Maps each recent sender to the counter that is expected from it next."""

    MOST = 100_000

    def remember(self, sender: str, next_counter: int) -> None:
        self[sender] = max(self.pop(sender, 0), next_counter)
        if len(self) > self.MOST:
            del self[next(iter(self))]


class _LineNumbers(Struct):
    seq: Counter
    sender: str | None = None
    counter: Counter | None = None


class EarlierEvents:
    def __init__(self, log: Log, packer: Packer, skipped: Skipped) -> None:
        self.senders = Senders()
        self.gaps = Gaps()
        self.events = 0
        self.read_to = 0  # an offset in the log
        self._log = log
        self._packer = packer
        self._skipped = skipped
        self._seq = 0

    @property
    def progress(self) -> float:
        return round(min(self.read_to / self._log.earlier_size, 1), 2)

    def last_seq(self) -> int:
        """Return the last line's `seq`, which is not the highest if the seqs ever fall."""
        return next((line.seq for line in self._lines_with(b'"seq":')), 0)

    def next_counter(self, sender: str) -> int:
        """Search the file for the sender, which is quicker than waiting for the full read."""
        for line in self._lines_with(b'"sender":%b,"counter":' % json.encode(sender)):
            if line.sender == sender and line.counter is not None:
                return line.counter + 1
        return 0

    def last_inferred(self) -> list[Envelope]:
        """The latest events of inferred runs, with the new content that their lines hold."""
        start = max(self._log.earlier_size - _RECALLED_BYTES, 0)
        lines = self._log.read(start, self._log.earlier_size - start).split(b"\n")
        blobs, found = BlobStore(), []
        blob_reader, expander = BlobReader(blobs, bytes), Expander(blobs)
        for line in list(filter(_is_of_an_inferred_run, lines))[-_RECALLED_EVENTS:]:
            with contextlib.suppress(DecodeError, RecursionError, UnicodeError, OSError):
                found.append(envelope := json.decode(line, type=Envelope))
                if envelope.blobs is not None and envelope.event.type == "span:end":
                    blob_reader.take_blobs(envelope)
                    envelope.event.payload = Raw(
                        expander.whole(blob_reader.resolved(envelope.event.payload))
                    )
                envelope.blobs = None
        return found

    def segments(self, end: int) -> Iterator[Segment]:
        """Continue reading up to the offset `end`. Raises InputError."""
        for segment in numbered(self._batches(end), self._packer, self._seq):
            self._seq = segment.seqs[-1]
            if end <= self._log.earlier_size:
                self.events += len(segment.seqs)
            yield segment
        self.read_to = end

    def losses(self) -> list[LossReport]:
        """Return the losses that the recording does not report yet. Call after a full read."""
        return self.gaps.reports(self._packer.blob_reader.losses(), is_finished=False)

    def _batches(self, end: int) -> Iterator[list[Envelope]]:
        stream = self._log.part(self.read_to, end)
        with contextlib.suppress(UnknownFormat):  # the file has only a half-written header
            for envelopes in read_file(stream, str(self._log.path), self._skipped, None, self.gaps):
                for envelope in envelopes:
                    if envelope.sender is not None and envelope.counter is not None:
                        self.senders.remember(envelope.sender, envelope.counter + 1)
                self.read_to = stream.tell()
                yield envelopes

    def _lines_with(self, text: bytes) -> Iterator[_LineNumbers]:
        for line in self._log.earlier_lines(text):
            with contextlib.suppress(DecodeError, RecursionError, UnicodeError):  # a partial line
                yield json.decode(line, type=_LineNumbers)
