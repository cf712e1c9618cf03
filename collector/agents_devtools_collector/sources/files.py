"""Open a file of any format that we read, recognised by its content."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath
from typing import BinaryIO

import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sources import call_file, formats
from agents_devtools_collector.sources.detection import BEGINNING_CHARACTERS, Detector
from agents_devtools_collector.sources.documents import Lines, objects_from
from agents_devtools_collector.sources.gaps import Gaps
from agents_devtools_collector.sources.otlp import from_json
from agents_devtools_collector.sources.plain_lines import plain_block, plain_envelope
from agents_devtools_collector.sources.streams.reader import StreamReader, is_stream_event
from agents_devtools_collector.sources.tail_items import is_trace_item, read_trace_item
from agents_devtools_collector.sources.transcripts import conversation
from agents_devtools_collector.sources.transcripts.sessions import Sessions
from agents_devtools_collector.sources.transcripts.steps import LogReader, Thread
from agents_devtools_collector.sources.unpacking import Endless, as_text
from agents_devtools_collector.sources.whole_messages import check_beside
from agents_devtools_collector.store.entries import BadEntry, Fields, fields_of, read_entry
from agents_devtools_protocol import VERSION, Envelope, limits
from agents_devtools_protocol.lenient_json import decode_json, lenient, raw_items
from agents_devtools_protocol.otel.records import Record, Rejected
from agents_devtools_protocol.otel.translate import translate
from agents_devtools_protocol.values import Object
from agents_devtools_protocol.wire.sse import Frame, FrameDecoder

_REMAINS_OF_JSON = re.compile(r"[{}\0]").search  # a crash can leave zeros in place of a line
_SSE_LINE = re.compile(r"(data|event|id|retry|):")
_decode_object = msgspec.json.Decoder(Object).decode
# What a reader may raise on JSON of a shape that it does not expect.
_FOREIGN_SHAPE = TypeError, ValueError, LookupError, AttributeError, RecursionError
_EVENTS_A_BATCH = 256
_FAULTS_LISTED = 100


@dataclass
class Skipped:
    """The lines that could not be read: all counted, the first ones listed."""

    count: int = 0
    lines: list[dict[str, object]] = field(default_factory=list)

    def add(self, file: str, line: int, cause: str) -> None:
        self.count += 1
        if len(self.lines) < _FAULTS_LISTED:
            self.lines.append({"file": file, "line": line, "cause": cause})

    def take_in(self, other: "Skipped") -> None:
        self.count += other.count
        self.lines += other.lines[: _FAULTS_LISTED - len(self.lines)]


def read_file(
    stream: BinaryIO,
    name: str,
    skipped: Skipped,
    sessions: Sessions | None = None,
    gaps: Gaps | None = None,
    *,
    is_growing: bool = False,
) -> Iterator[list[Envelope]]:
    """Yield a file's events in order, some at a time. Raises InputError for an unknown format.

    Files that belong together share a `sessions`. `gaps` learns what the file lacks. A file that
    `is_growing` is still being written, so an unfinished last line or run is no fault.
    """
    reading = _Reading(name, skipped, sessions or Sessions(), gaps, is_growing)
    try:
        for envelopes in reading.events(stream):
            if gaps is not None:
                gaps.follow(envelopes)
            yield envelopes
    except Endless as error:
        raise InputError(f"{name} is refused: {error}.") from None


class _Reading:
    def __init__(
        self, name: str, skipped: Skipped, sessions: Sessions, gaps: Gaps | None, is_growing: bool
    ) -> None:
        self._is_growing = is_growing
        self._gaps = gaps
        self._name = name
        self._skipped = skipped
        self._detector = Detector(name)
        self._stem = PurePath(name).name.partition(".")[0]
        self._stream = StreamReader(self._stem, self._skip)
        self._sessions = sessions
        self._log: LogReader | None = None
        self._conversations = conversation.Conversations(self._stem, formats.as_trajectory)
        self._trajectories: list[Thread] = []

    def events(self, stream: BinaryIO) -> Iterator[list[Envelope]]:
        damage: list[str] = []
        lines = Lines(as_text(stream, damage))
        self._detector.beginning = lines.take_block(BEGINNING_CHARACTERS)
        lines.put_back(self._detector.beginning)
        while line := lines.take():
            if self._log is not None and (entry := _whole_entry(line)):
                with self._skipping_faults(lines.number):
                    self._log.add(entry)
                continue
            envelope = plain_envelope(line)
            if envelope is None and not self._is_known and _SSE_LINE.match(line):
                yield from _singly(self._read_sse(line, lines))
            elif envelope is None:
                yield from _singly(self._read_carefully(line, lines))
                yield from self._events_of(self._complete_threads, lines.number)
                if self._detector.is_settled:
                    yield []  # whoever only asks what the file is need not wait for its end
            else:
                self._detector.is_certain = True
                yield [envelope]
                while envelopes := plain_block(lines):
                    yield envelopes
        for cause in damage:
            self._skip(max(lines.number, 1), cause)
        self._end_conversation(lines.number)
        self._conversations.finish()
        self._detector.conclude(self._stream.is_recognised or self._conversations.has_any)
        yield from _singly(self._stream.finish())
        if self._log is not None:
            yield from self._events_of(self._log.threads, lines.number)
        yield from self._events_of(self._complete_threads, lines.number)

    def _read_sse(self, line: str, lines: Lines) -> Iterator[Envelope]:
        decoder = FrameDecoder(lines.number)
        while line:
            # Files that were joined each bring their byte order mark.
            yield from self._read_frames(decoder.feed(line.removeprefix("\ufeff")))
            line = lines.take()
        yield from self._read_frames(decoder.finish())

    def _read_frames(self, frames: Iterable[Frame]) -> Iterator[Envelope]:
        for frame in frames:
            yield from self._stream.read_frame(frame)
            self._detector.fitting += self._stream.is_recognised
            self._detector.unfitting += not self._stream.is_recognised

    def _read_carefully(self, line: str, lines: Lines) -> Iterator[Envelope]:
        if line.startswith("["):
            self._end_conversation(lines.number)
        for number, text, fault in objects_from(line, lines):
            if fault:
                is_whole = line.endswith("\n") or len(line) >= limits.DOCUMENT_BYTES
                if is_whole or not self._is_growing:
                    self._skip(number, fault, may_be_event=bool(_REMAINS_OF_JSON(text)))
                continue
            try:
                yield from self._read_object(fields_of(text, "it"), number)
            except BadEntry as error:
                self._detector.unfitting += 1
                self._skip(number, str(error))

    def _read_object(
        self, fields: Fields, line: int, is_nested: bool = False
    ) -> Iterator[Envelope]:
        self._check_version(fields, line)
        self._detector.guess(fields)
        if self._log is None and not self._is_known:
            self._log = formats.log_reader_of(fields)
        if self._log is not None:
            self._detector.is_certain = True
            with _as_a_fault():
                self._log.add(_decoded(fields))
        elif self._detector.is_certain and formats.is_plain_event(fields):
            yield read_entry(fields)
        elif "role" in fields:  # the commonest object, and of none of the formats below
            yield from self._read_common_shape(fields, line, is_nested)
        elif formats.is_header(fields):
            self._detector.is_certain = True
            if self._gaps is not None:
                self._gaps.begin_session(fields)
        elif call_file.KEY in fields:
            self._detector.is_certain = True
            yield from call_file.read(_decoded(fields), self._name)
        elif is_trace_item(fields):
            self._detector.is_certain = True
            yield from read_trace_item(fields)
        elif read_spans := formats.spans_reader_of(fields):
            yield from self._read_otel(read_spans(_decoded(fields)), line)
        elif not from_json.METRICS_KEYS.isdisjoint(fields):
            raise BadEntry("OTLP metrics are not shown; traces and logs are")
        elif threads := self._trajectory_in(fields):
            self._detector.is_certain = True
            self._trajectories += threads
        else:
            yield from self._read_common_shape(fields, line, is_nested)

    def _read_common_shape(self, fields: Fields, line: int, is_nested: bool) -> Iterator[Envelope]:
        """Try the formats whose objects could also occur in a file that we do not read."""
        if not (self._is_known and "payload" in fields):
            self._detector.check(fields, line)
        if _may_be_of_a_stream(fields) and self._is_of_stream(event := _decoded(fields)):
            self._detector.fitting += 1
            yield from self._stream.read_event(event, line)
        elif conversation.is_message(fields):
            self._detector.fitting += 1
            self._conversations.add(_decoded(fields))
        elif conversation.is_request(fields):
            with _as_a_fault():
                self._conversations.add_request(_decoded(fields))
            self._detector.fitting += 1
        elif not is_nested and (lists := formats.lists_in(fields)):
            yield from self._read_lists(fields, lists, line)
        elif not self._detector.is_certain and (cause := formats.why_no_event(fields)):
            raise BadEntry(cause)
        else:
            envelope = read_entry(fields)
            self._detector.is_certain = True
            yield envelope

    def _is_of_stream(self, event: Object) -> bool:
        """Once a stream has begun, its reader also gets the types that it does not know."""
        is_later_type = self._stream.is_recognised and str(event["type"]).isupper()
        return is_later_type or is_stream_event(event)

    def _trajectory_in(self, fields: Fields) -> list[Thread]:
        if read := formats.trajectory_reader_of(fields, self._name, self._sessions.has_read):
            with _as_a_fault():
                return read(_decoded(fields), self._stem)
        return []

    def _read_lists(self, fields: Fields, lists: Fields, line: int) -> Iterator[Envelope]:
        members = {name: lenient(raw_items, raw) for name, raw in lists.items()}
        if not any(members.values()):
            if not formats.is_empty_batch(fields):
                raise BadEntry(f"its `{next(iter(members))}` is empty")
            self._detector.is_certain = True
        if of_messages := [name for name, one in members.items() if _are_messages(one)]:
            check_beside(_decoded({k: one for k, one in fields.items() if k not in of_messages}))
        places = count()
        for number, entries in enumerate(members.values()):
            self._conversations.begin_member(is_first=not number)
            fitting, unfitting = self._detector.fitting, 0
            for raw, place in zip(entries, places, strict=False):
                try:
                    yield from self._read_object(fields_of(raw, "it"), line, is_nested=True)
                except BadEntry as error:
                    unfitting += 1
                    self._skip(line, f"entry {place}: {error}")
            if self._detector.fitting > fitting:  # another list may hold anything
                self._detector.unfitting += unfitting
            self._end_conversation(line)
        self._conversations.begin_member(is_first=True)

    def _end_conversation(self, line: int) -> None:
        with self._skipping_faults(line):
            self._conversations.end_list()

    def _complete_threads(self) -> list[Thread]:
        threads, self._trajectories = self._trajectories, []
        return threads + self._conversations.threads()

    def _events_of(
        self, threads: Callable[[], list[Thread]], line: int
    ) -> Iterator[list[Envelope]]:
        batch: list[Envelope] = []
        with self._skipping_faults(line, "some of the steps before it are lost: "):
            for thread in threads():
                for events in self._sessions.events(thread, self._is_growing):
                    batch += events
                    if len(batch) >= _EVENTS_A_BATCH:
                        yield batch
                        batch = []
        if batch:
            yield batch

    def _read_otel(self, records: Iterable[Record], line: int) -> Iterator[Envelope]:
        try:
            for result in translate(records):
                if isinstance(result, Rejected):
                    self._skip(line, result.cause)
                else:
                    self._detector.is_certain = True
                    yield result
        except InputError as error:
            raise BadEntry(str(error)) from None
        self._detector.is_certain = True

    def _check_version(self, fields: Fields, line: int) -> None:
        version = bytes(fields.get("v", b"")).strip(b'"')
        if version.isdigit() and float(version) > VERSION and formats.is_versioned(fields):
            raise InputError(
                f"{self._name} is in format version {version.decode()[:20]} (line {line}), and "
                f"this release reads version {VERSION}. Upgrade agents-devtools to open it."
            )

    def _skip(self, line: int, cause: str, *, may_be_event: bool = True) -> None:
        self._skipped.add(self._name, line, cause)
        if self._gaps is not None and may_be_event:
            self._gaps.skip_line()
        self._detector.note_fault(line, cause)

    @contextlib.contextmanager
    def _skipping_faults(self, line: int, preface: str = "") -> Iterator[None]:
        try:
            yield
        except (BadEntry, *_FOREIGN_SHAPE) as error:
            self._skip(line, f"{preface}{_as_bad_entry(error)}")

    @property
    def _is_known(self) -> bool:
        return self._detector.is_certain or bool(self._detector.fitting)


@contextlib.contextmanager
def _as_a_fault() -> Iterator[None]:
    try:
        yield
    except _FOREIGN_SHAPE as error:
        raise _as_bad_entry(error) from None


def _as_bad_entry(error: Exception) -> BadEntry:
    cause = f"it has a shape that we cannot read ({type(error).__name__})"
    return error if isinstance(error, BadEntry) else BadEntry(cause)


def _whole_entry(line: str) -> Object | None:
    """Decode a log's line quickly. None if it is damaged, or has no `type` as a log's would."""
    try:
        entry = _decode_object(line)
    except (msgspec.DecodeError, RecursionError):
        return None
    return entry if "type" in entry else None


def _singly(envelopes: Iterable[Envelope]) -> Iterator[list[Envelope]]:
    return ([envelope] for envelope in envelopes)


def _are_messages(entries: list[msgspec.Raw]) -> bool:
    first = (fields_of(one, "it") for one in entries[:1] if memoryview(one)[0] == ord("{"))
    return any(map(conversation.is_message, first))


def _may_be_of_a_stream(fields: Fields) -> bool:
    return "type" in fields and ("taskId" in fields or "payload" not in fields)


def _decoded(fields: Fields) -> Object:
    try:
        return {key: decode_json(raw) for key, raw in fields.items()}
    except msgspec.DecodeError as error:
        raise BadEntry(str(error)) from None
