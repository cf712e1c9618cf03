"""The files and archives that a command or the page was given."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import BinaryIO

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.history.sessions import named
from agents_devtools_collector.pipeline.failed_results import FailedResults
from agents_devtools_collector.pipeline.inference import Inference
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.sources.gaps import Gaps
from agents_devtools_collector.sources.log_folders import logs_at
from agents_devtools_collector.sources.transcripts.sessions import Sessions
from agents_devtools_collector.store.entries import event_of
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import Segment, numbered
from agents_devtools_protocol import Envelope

# The streams of one source, each open while it is read, and with its part of the source's size.
_Parts = Iterator[tuple[BinaryIO, int]]


class Inputs:
    """Read as one sequence of events, with the progress and the faults of that reading."""

    def __init__(self, selection: Selection = EVERYTHING) -> None:
        self.names: list[str] = []
        self.skipped = Skipped()
        self._skipped_in_recordings = 0
        self.has_selected_nothing = selection != EVERYTHING
        self._selection = selection
        self._sources: list[tuple[str, _Parts]] = []
        self._archives: set[str] = set()
        self._stoppers: list[Callable[[], None]] = []
        self._size = 0
        self._done = 0.0

    @classmethod
    def from_paths(cls, paths: tuple[str, ...], selection: Selection = EVERYTHING) -> "Inputs":
        """`-` is standard input. Raises InputError for the first that cannot be read."""
        inputs = cls(selection)
        logs: dict[Path, str] = {}
        for path in paths:
            try:
                if path == "-":
                    inputs.add("standard input", _spooled(sys.stdin.buffer))
                elif kept := named(path):
                    inputs.names.append(path)
                    for one in kept:
                        inputs._add(one.id, _whole(one.path, size := one.path.stat().st_size), size)
                elif found := {} if _is_archive_or_pipe(path) else logs_at(Path(path)):
                    inputs.names.append(path)
                    logs |= found
                elif path.startswith("s3://") or Path(path).is_dir():
                    inputs._add_archive(path)
                elif Path(path).is_file():
                    inputs.add(path, Path(path))
                else:
                    with Path(path).open("rb") as pipe:
                        inputs.add(path, _spooled(pipe))
            except OSError as error:
                raise InputError(
                    f"Cannot read {error.filename or path}: {error.strerror}."
                ) from None
        for log in sorted(logs, key=logs.__getitem__):
            inputs._add(str(log), _whole(log, size := log.stat().st_size), size)
        return inputs

    def add(self, name: str, source: Path | BinaryIO) -> None:
        """Take a path or a temporary file. Raises InputError if it is of no known format."""
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
            stream.flush()
            stream.seek(0)
            size = os.fstat(stream.fileno()).st_size
            next(read_file(stream, name, Skipped()), None)
        self.names.append(name)
        self._add(name, _whole(source, size), size)

    @property
    def unreported_lines(self) -> int:
        """The skipped lines that were not of a recording, and so are not among the losses."""
        return self.skipped.count - self._skipped_in_recordings

    @property
    def progress(self) -> float:
        return min(1.0, self._done / max(self._size, 1))

    def segments(self, packer: Packer) -> Iterator[Segment]:
        self._blob_reader = packer.blob_reader
        segments = numbered(interpreted(self._batches()), packer)
        # DuckDB loads without the GIL, so the next segment can be read meanwhile.
        with ThreadPoolExecutor(1, "reader") as reader, ExitStack() as at_the_end:
            at_the_end.callback(self.stop)
            coming = reader.submit(next, segments, None)
            while segment := _result(coming):
                coming = reader.submit(next, segments, None)
                self.has_selected_nothing = False
                yield segment

    def stop(self) -> None:
        """Cut short any long step of the reading, from any thread."""
        for stop in self._stoppers:
            stop()

    def _add_archive(self, url: str) -> None:
        from agents_devtools_collector.pipeline.archives import ArchiveReader  # DuckDB is slow

        reader = ArchiveReader(url, self._selection)
        self._stoppers.append(reader.stop)
        self._archives.add(url)
        self.names.append(url)
        self._add(
            url,
            reader.recordings(self.skipped, lambda new: self._blob_reader.take(new)),
            reader.size,
        )

    def _add(self, name: str, parts: _Parts, size: int) -> None:
        self._sources.append((name, parts))
        self._size += size

    def _batches(self) -> Iterator[list[Envelope]]:
        sessions = Sessions()
        try:
            for name, parts in self._sources:
                for stream, size in parts:
                    before, length = self._done, os.fstat(stream.fileno()).st_size
                    gaps = Gaps(checks_numbers=name not in self._archives)
                    batches = read_file(stream, name, self.skipped, sessions, gaps)
                    for count, envelopes in enumerate(batches):
                        if not count % 16:  # `tell` is a system call, and a batch may be one event
                            self._done = before + size * stream.tell() / max(length, 1)
                        yield self._selected(envelopes)
                    self._done = before + size
                    self._skipped_in_recordings += gaps.skipped_lines
                    if reports := gaps.reports(self._blob_reader.losses()):
                        yield self._selected([report.as_envelope() for report in reports])
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from None
        yield self._selected(sessions.finish())

    def _selected(self, envelopes: list[Envelope]) -> list[Envelope]:
        if self._selection == EVERYTHING:
            return envelopes
        for envelope in envelopes:  # a later event may need the blobs of one that is left out
            self._blob_reader.take_blobs(envelope)
        return list(filter(self._admits, envelopes))

    def _admits(self, envelope: Envelope) -> bool:
        event = event_of(envelope)
        return self._selection.admits(event.type, event.agent, event.name, event.timestamp)


def interpreted(batches: Iterable[list[Envelope]]) -> Iterator[list[Envelope]]:
    """The events of files, after the stages that live events pass before they are numbered."""
    return map(FailedResults().apply, Inference().of_files(batches))


def _is_archive_or_pipe(path: str) -> bool:
    return not Path(path).is_file() and (not Path(path).is_dir() or any(Path(path).glob("day=*")))


def _result(coming: Future[Segment | None]) -> Segment | None:
    try:
        return coming.result()
    except OSError as error:
        raise InputError(f"Cannot keep the long values: {error.strerror}.") from None


def _whole(source: Path | BinaryIO, size: int) -> _Parts:
    with source.open("rb") if isinstance(source, Path) else source as stream:
        stream.seek(0)
        yield stream, size


def _spooled(pipe: BinaryIO) -> BinaryIO:
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it has been read
    shutil.copyfileobj(pipe, spool)
    return spool
