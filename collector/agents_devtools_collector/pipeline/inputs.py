"""The files and archives that a command or the page was given."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.file_part import whole_lines
from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.history.sessions import Session, named, state_of_recording
from agents_devtools_collector.pipeline.file_stages import interpreted, selected
from agents_devtools_collector.pipeline.parts import Stamp, stamp_of
from agents_devtools_collector.sources.detection import UnknownFormat
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.sources.gaps import Gaps
from agents_devtools_collector.sources.log_folders import about_log, log_files, logs_at
from agents_devtools_collector.sources.trajectories.folders import trajectories_in
from agents_devtools_collector.sources.transcripts.sessions import Sessions
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import Segment, numbered
from agents_devtools_protocol import Envelope, limits

_FILES_TRIED = 10

# The streams of one source, each open while it is read, and with its part of the source's size.
_Streams = Iterator[tuple[BinaryIO, int]]
_Source = tuple[str, _Streams, int]  # with its name and its size


class Unit(NamedTuple):
    """Sources that are read together, and apart from all others."""

    sources: list[_Source]
    files: dict[str, Stamp]  # by which a change is noticed

    @property
    def size(self) -> int:
        return sum(size for _, _, size in self.sources)


class Inputs:
    """Read as one sequence of events, with the progress and the faults of that reading."""

    def __init__(self, selection: Selection = EVERYTHING) -> None:
        self.names: list[str] = []
        self.identity: list[str] = []  # absolute paths and session ids, for the key of the cache
        self.paths: list[Path] = []
        self.log_roots: list[Path] = []  # folders of session logs, or single logs
        self.selection = selection
        self.skipped = Skipped()
        self.has_selected_nothing = selection != EVERYTHING
        self._skipped_in_recordings = 0
        self._files = Unit([], {})
        self._sessions: dict[str, Unit] = {}
        self._archives: set[str] = set()
        self._stoppers: list[Callable[[], None]] = []
        self._size = 0
        self._done = 0.0

    @classmethod
    def from_paths(cls, paths: tuple[str, ...], selection: Selection = EVERYTHING) -> "Inputs":
        """`-` is standard input. Raises InputError for the first that cannot be read."""
        inputs = cls(selection)
        for path in paths:
            try:
                if path == "-":
                    inputs.add("standard input", _spooled(sys.stdin.buffer))
                elif (kept := named(path)) is not None:
                    inputs._add_sessions(path, kept)
                else:
                    inputs._add_path(path)
            except OSError as error:
                raise InputError(
                    f"Cannot read {error.filename or path}: {error.strerror}."
                ) from None
        return inputs

    def add(self, name: str, source: Path | BinaryIO) -> None:
        """Take a path or a temporary file. Raises InputError if it is of no known format."""
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
            stream.flush()
            stream.seek(0)
            size = os.fstat(stream.fileno()).st_size
            next(read_file(stream, name, Skipped()), None)
        if isinstance(source, Path):
            self._files.files[str(self._note(name, source))] = stamp_of(source)
        else:
            self.names.append(name)
        self._files.sources.append((name, _whole(source, size), size))

    @property
    def is_worth_caching(self) -> bool:
        """A pipe or an archive cannot be recognised again, and a selection is not cached."""
        is_repeatable = len(self.identity) == len(self.names) and self.selection == EVERYTHING
        is_costly = self.log_roots or self._sessions or self._files.size >= limits.MIB
        return is_repeatable and bool(is_costly)

    @property
    def unreported_lines(self) -> int:
        """The skipped lines that were not of a recording, and so are not among the losses."""
        return self.skipped.count - self._skipped_in_recordings

    @property
    def progress(self) -> float:
        """How much the latest call of `segments` has read, from 0 to 1."""
        return min(1.0, self._done / max(self._size, 1))

    def units(self) -> list[Unit]:
        """The files as one unit, and each kept session as another. Session logs are left out."""
        return [self._files] * bool(self._files.sources) + list(self._sessions.values())

    def segments(self, packer: Packer, unit: Unit | None = None, seq: int = 0) -> Iterator[Segment]:
        """The events of one unit or of everything, numbered after `seq`. Each can be read once."""
        unit = unit or self._everything()
        self._blob_reader, self._size, self._done = packer.blob_reader, unit.size, 0
        batches = selected(self._batches(unit.sources), self.selection, packer.blob_reader)
        segments = numbered(interpreted(batches), packer, seq)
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

    def _note(self, name: str, path: Path) -> Path:
        self.names.append(name)
        self.identity.append(str(path := path.absolute()))
        self.paths.append(path)
        return path

    def _add_path(self, name: str) -> None:
        path = Path(name)
        if is_archive(name):
            self._add_archive(name)
        elif not (path.is_dir() or path.is_file()):
            with path.open("rb") as pipe:
                self.add(name, _spooled(pipe))
        elif _has_logs(path):
            self.log_roots.append(self._note(name, path))
        elif path.is_dir():
            self._add_folder(name)
        else:
            self.add(name, path)

    def _add_sessions(self, name: str, kept: list[Session]) -> None:
        self.names.append(name)
        self.identity.append(f"history of {kept[0].project}" if name == "history" else kept[0].id)
        for session in kept:
            if (state := state_of_recording(session)) != "kept":
                cause = f"its file {session.path} is {state}"
                if name != "history":
                    raise InputError(f"Cannot read the session {session.id}: {cause}.")
                self.skipped.add(session.id, 1, cause)
                continue
            stamp = stamp_of(session.path)
            size = max(min(session.end or stamp[0], stamp[0]) - session.start, 0)
            source = session.id, _session(session, size, self.skipped), size
            self._sessions[session.id] = Unit([source], {session.id: (size, *stamp)})
            self.paths.append(session.path)

    def _add_folder(self, name: str) -> None:
        if not (found := list(trajectories_in(Path(name)))):
            _name_foreign_file(Path(name))
            self._add_archive(name)  # this raises, and says what the folder lacks
        self._note(name, Path(name))
        for path in found:
            self._files.files[str(path.absolute())] = stamp = stamp_of(path)
            self._files.sources.append((str(path), _whole(path, stamp[0]), stamp[0]))
            self.paths.append(path.absolute())

    def _add_archive(self, url: str) -> None:
        from agents_devtools_collector.pipeline.archives import ArchiveReader  # DuckDB is slow

        reader = ArchiveReader(url, self.selection)
        self._stoppers.append(reader.stop)
        self._archives.add(url)
        self.names.append(url)
        recordings = reader.recordings(self.skipped, lambda new: self._blob_reader.take(new))
        self._files.sources.append((url, recordings, reader.size))

    def _everything(self) -> Unit:
        try:
            logs = {log: began for root in self.log_roots for log, began in logs_at(root).items()}
            sizes = {log: log.stat().st_size for log in sorted(logs, key=logs.__getitem__)}
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
        sources = [source for unit in self.units() for source in unit.sources]
        return Unit(sources + [(str(one), _whole(one, n), n) for one, n in sizes.items()], {})

    def _batches(self, sources: list[_Source]) -> Iterator[list[Envelope]]:
        logs = Sessions()
        try:
            for name, streams, _ in sources:
                for stream, size in streams:
                    before = self._done
                    is_session = name in self._sessions
                    length = size if is_session else os.fstat(stream.fileno()).st_size
                    gaps = Gaps(checks_numbers=name not in self._archives, begins_late=is_session)
                    batches = read_file(stream, name, self.skipped, logs, gaps)
                    for count, envelopes in enumerate(batches):
                        if not count % 16:  # `tell` is a system call, and a batch may be one event
                            self._done = before + size * stream.tell() / max(length, 1)
                        yield envelopes
                    self._done = before + size
                    self._skipped_in_recordings += gaps.skipped_lines
                    if reports := gaps.reports(self._blob_reader.losses()):
                        yield [report.as_envelope() for report in reports]
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from None
        yield logs.finish()


def is_archive(name: str) -> bool:
    path = Path(name)
    return name.startswith("s3://") or (path.is_dir() and any(path.glob("day=*")))


def _has_logs(path: Path) -> bool:
    return any(map(about_log, log_files(path)[: None if path.is_dir() else 1]))


def _name_foreign_file(folder: Path) -> None:
    """Raises InputError if one of the first files is of a tool that we know."""
    paths = (one for one in folder.rglob("*") if one.suffix in (".json", ".jsonl", ".eval"))
    for path in islice(filter(Path.is_file, paths), _FILES_TRIED):
        with path.open("rb") as stream:
            try:
                next(read_file(stream, str(path), Skipped()), None)
            except UnknownFormat as error:
                if error.is_named:
                    raise


def _result(coming: Future[Segment | None]) -> Segment | None:
    try:
        return coming.result()
    except OSError as error:
        raise InputError(f"Cannot keep the long values: {error.strerror}.") from None


def _whole(source: Path | BinaryIO, size: int) -> _Streams:
    with source.open("rb") if isinstance(source, Path) else source as stream:
        stream.seek(0)
        yield stream, size


def _session(session: Session, size: int, skipped: Skipped) -> _Streams:
    """A last line that is cut short was never acknowledged, so it is no part of the session."""
    try:
        with session.path.open("rb") as file:
            if lines := whole_lines(file, session.start, session.start + size):
                yield lines, size
    except FileNotFoundError:
        skipped.add(session.id, 1, "it has just been deleted")


def _spooled(pipe: BinaryIO) -> BinaryIO:
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it has been read
    shutil.copyfileobj(pipe, spool)
    return spool
