"""The files that a command or the page was given."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from agents_devtools_collector.chunks import Chunk, numbered
from agents_devtools_collector.errors import InputError
from agents_devtools_collector.redaction import Redactor
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_protocol import Envelope


class Inputs:
    """Files read as one sequence of events, with the progress and the faults of that reading."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.skipped = Skipped()
        self._sources: list[Path | BinaryIO] = []
        self._size = 0
        self._finished_bytes = 0
        self._position = 0

    @classmethod
    def from_paths(cls, paths: tuple[str, ...]) -> "Inputs":
        """`-` is standard input. Raises InputError for the first file that cannot be read."""
        inputs = cls()
        for path in paths:
            try:
                if path == "-":
                    inputs.add("standard input", _spooled(sys.stdin.buffer))
                elif Path(path).is_file():
                    inputs.add(path, Path(path))
                else:
                    with Path(path).open("rb") as pipe:
                        inputs.add(path, _spooled(pipe))
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        return inputs

    def add(self, name: str, source: Path | BinaryIO) -> None:
        """Take a path or a temporary file. Raises InputError if it is of no known format."""
        with _opened(source) as stream:
            self._size += os.fstat(stream.fileno()).st_size
            next(read_file(stream, name, Skipped()), None)
        self.names.append(name)
        self._sources.append(source)

    @property
    def progress(self) -> float:
        return min(1.0, (self._finished_bytes + self._position) / max(self._size, 1))

    def chunks(self, redactor: Redactor | None) -> Iterator[Chunk]:
        return numbered(self._envelopes(), redactor)

    def _envelopes(self) -> Iterator[Envelope]:
        try:
            for name, source in zip(self.names, self._sources, strict=True):
                with _opened(source) as stream:
                    for count, envelope in enumerate(read_file(stream, name, self.skipped)):
                        if not count % 4096:
                            self._position = stream.tell()
                        yield envelope
                    self._finished_bytes += os.fstat(stream.fileno()).st_size
                    self._position = 0
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from None
        finally:
            for source in self._sources:
                if not isinstance(source, Path):
                    source.close()


def _opened(source: Path | BinaryIO) -> BinaryIO:
    if isinstance(source, Path):
        return source.open("rb")
    source.seek(0)
    source.flush()
    stream = os.fdopen(os.dup(source.fileno()), "rb")
    os.lseek(stream.fileno(), 0, os.SEEK_SET)
    return stream


def _spooled(pipe: BinaryIO) -> BinaryIO:
    spool = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it has been read
    shutil.copyfileobj(pipe, spool)
    return spool
