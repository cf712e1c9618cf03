"""The NDJSON log. An event is acknowledged only once it has been written here."""

import errno
import io
import os
import shutil
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from msgspec import json

from agents_devtools_collector.base import file_part
from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.file_lock import try_lock
from agents_devtools_collector.store.blob_writer import BlobWriter
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.references import has_blobs
from agents_devtools_protocol import VERSION, Header, __version__, limits

_FLAGS = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
_WORTH_EMPTYING = 16 * limits.MIB
_READ_BYTES = limits.MIB
_SYNC_SECONDS = 1.0
_RESERVED_BYTES = 1024
_MOST_HELD_BYTES = limits.MIB
_UNWRITTEN = b',"unwritten":'
_LINE_STARTS = ('{"v":1,', '{"v": 1,')


def header_line(created_at: float | None = None) -> bytes:
    now = int(created_at or time.time() * 1000)
    tool = f"agents-devtools@{__version__}"
    return json.encode(Header(v=VERSION, kind="session", created_at=now, tool=tool)) + b"\n"


class Log:
    """One thread appends while others read. `path` is None for a private, temporary log.

    Offsets only ever grow, even when the start of the file has been dropped.

    Only the index reads a private log, and only once. So lines wait for it in memory, and go to the
    file only when it is far behind. The file has holes where the others would be.

    A full disk must not hide the events that it refused. So loss reports are held in memory until
    they can be written, and meanwhile are written over the spaces that pad a recording's header.
    """

    def __init__(self, path: Path | None, *, is_synced: bool = True) -> None:
        """Raises InputError if `path` cannot be recorded to. A synced one survives a power cut."""
        self.path = path
        self.warning: str | None = None
        self.start = 0
        self._is_synced = is_synced and path is not None
        self._blob_writer: BlobWriter | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()
        # A temporary file has no name on disk, so even a killed collector leaves nothing behind.
        self._file = _open_recording(path) if path else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._held = b""  # the end of the log, which is not in the file yet
        self._waiting: deque[tuple[int, bytes]] = deque()  # lines in memory, with their offsets
        self._waiting_bytes = 0
        self._reserve: int | None = None  # the position of the header's closing brace
        self._shift = 0  # added to an offset, this gives a position in the file
        self.size = self.earlier_size = self._file.seek(0, os.SEEK_END)
        self._is_torn = self.size > 0 and self.read(self.size - 1, 1) != b"\n"

    def begin_session(self, created_at: float | None = None) -> None:
        """Write this session's header. Raises InputError if that fails."""
        try:
            with self._lock:
                self._write_header(b"\n" * self._is_torn, created_at)
                self._is_torn = False
        except OSError as error:
            where = self.path or tempfile.gettempdir()
            raise InputError(f"Cannot write to {where}: {error.strerror}.") from None
        if self._is_synced:
            threading.Thread(target=self._sync_regularly, name="sync", daemon=True).start()

    @property
    def holds_lines(self) -> bool:
        return bool(self._held)

    def append(self, lines: bytes) -> None:
        """Write all of `lines`, or raise OSError and leave the log as it was."""
        with self._lock:
            rest, end = memoryview(self._held + lines if self._held else lines), self.end
            self._file.seek(end)
            try:
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError:
                self._file.truncate(end)
                raise
            self.size += len(lines)
            if self._held:
                self._held = b""
                self.write_in_header(b"")

    def append_whole(self, lines: bytes, blobs: BlobStore) -> None:
        """Append the lines. A recording also gets the blobs that they need and it lacks."""
        if not self.path:
            self._append_privately(lines)
            return
        # If the write fails, the next one must forget which blobs the file holds.
        start, writer, self._blob_writer = self.start, self._blob_writer, None
        self._mend(self.path)
        if writer is None or self.start != start:
            writer = BlobWriter(blobs)
        self.append(b"".join(writer.lines(lines)) if has_blobs(lines) else lines)
        self._blob_writer = writer

    def _append_privately(self, lines: bytes) -> None:
        with self._lock:
            if self._held or self._waiting_bytes + len(lines) > limits.WAITING_BYTES:
                self.append(lines)
            else:
                self._waiting.append((self.size, lines))
                self._waiting_bytes += len(lines)
                self.size += len(lines)

    def hold(self, lines: bytes) -> bool:
        """Keep lines in memory until they can be written. Return False if there is no room."""
        with self._lock:
            if has_room := len(self._held) < _MOST_HELD_BYTES:
                self._held += lines
                self.size += len(lines)
            return has_room

    def write_in_header(self, unwritten: bytes) -> bool:
        """Put this JSON in the header's `unwritten` field. Return False if it is too long."""
        ending = _UNWRITTEN + unwritten + b"}" if unwritten else b"}"
        if len(ending) > _RESERVED_BYTES:
            return False
        with self._lock, suppress(OSError):  # some file systems need room even to overwrite
            if self._reserve is not None and os.fstat(self._file.fileno()).st_size > self._reserve:
                self._file.seek(self._reserve)
                self._file.write(ending.ljust(_RESERVED_BYTES))
        return True

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            written = self.size - len(self._held)
            if offset >= written:
                return self._held[offset - written :][:length]
            self._file.seek(max(offset + self._shift, 0))
            found = self._file.read(min(length, written - offset))
            return found + self._held[: length - len(found)] if self._held else found

    def take_lines(self, offset: int, length: int) -> tuple[bytes, int]:
        """Return about `length` bytes of whole lines (at least one), and the next offset. Those of
        a private log can be taken only once, and in order."""
        parts: list[bytes] = []
        with self._lock:
            offset = start = max(offset, self.start)
            while offset - start < length and offset < self.size:
                if self._waiting and self._waiting[0][0] == offset:
                    parts.append(self._waiting.popleft()[1])
                    self._waiting_bytes -= len(parts[-1])
                else:
                    end = self._waiting[0][0] if self._waiting else self.size
                    parts.append(self._read_lines(offset, end))
                offset = offset + len(parts[-1]) if parts[-1] else self.size
        return b"".join(parts), offset

    def _read_lines(self, offset: int, end: int) -> bytes:
        length = _READ_BYTES
        while True:
            chunk = self.read(offset, min(length, end - offset))
            size = chunk.rfind(b"\n") + 1
            if size or len(chunk) < length:  # with no line, another program has truncated the file
                return chunk[:size]
            length *= 2

    def forget(self, offset: int) -> None:
        """Empty a temporary log once the index has read all of it."""
        with self._lock:
            is_read = not self.path and offset == self.size
            if is_read and offset - self.start > _WORTH_EMPTYING:
                self._held = b""
                self._file.truncate(0)
                self.start, self._shift = offset, -offset

    @property
    def end(self) -> int:
        """The position at which the file ends."""
        return self.size - len(self._held) + self._shift

    def _write_header(self, before: bytes, created_at: float | None = None) -> None:
        opening = before + header_line(created_at).removesuffix(b"}\n")
        reserve = self.end + len(opening)
        self.append(opening + b"}".ljust(_RESERVED_BYTES * bool(self.path)) + b"\n")
        self._reserve = reserve if self.path else None

    def _mend(self, path: Path) -> None:
        """Recover if another program has deleted or truncated the recording. Raises OSError."""
        with self._lock:
            status = os.fstat(self._file.fileno())
            if status.st_nlink == 0:
                self._restore(path)
                self.warning = f"{path} was deleted while in use, and has been written again."
            elif status.st_size < self.end:
                self._shift, self._held, self._reserve = status.st_size - self.size, b"", None
                self._write_header(b"\n" * bool(status.st_size))
                self.start = self.size
                self.warning = (
                    f"{path} was cut short by another program. Export to save what it held."
                )

    def _restore(self, path: Path) -> None:
        copy = io.FileIO(os.open(path, _FLAGS | os.O_EXCL, 0o600), "r+")
        try:
            try_lock(copy)
            self._file.seek(0)
            with open(copy.fileno(), "wb", closefd=False) as whole:
                shutil.copyfileobj(self._file, whole)
        except OSError:
            copy.close()
            path.unlink()
            raise
        self._file.close()
        self._file = copy

    def part(self, start: int, end: int) -> BinaryIO:
        """Open a range of the log as a file, whose `tell` returns offsets in the log."""
        return file_part.part(self.read, start, end)

    def earlier_lines(self, holding: bytes) -> Iterator[bytes]:
        """Yield the lines of earlier sessions that contain `holding`, newest first."""
        end, size = self.earlier_size, 4 * limits.MIB
        while end > 0 and size <= 2 * limits.DOCUMENT_BYTES:
            start = max(end - size, 0)
            block = self.read(start, end - start)
            first = block.find(b"\n", 0, -1) + 1 if start else 0
            if start and not first:
                size *= 2
                continue
            place = len(block) if holding in block else 0  # searching forwards is faster
            while (found := block.rfind(holding, first, place)) >= 0:
                place = block.rfind(b"\n", 0, found) + 1
                yield block[place : block.find(b"\n", found) % (len(block) + 1)]
            end = start + first

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            if self._is_synced:
                with suppress(OSError):
                    self.append(b"")
                self.sync()
            self._file.close()

    def first_line(self) -> bytes:
        """Return the file's first line, without the part that may be overwritten."""
        with self._lock:
            self._file.seek(0)
            line = self._file.read(4096).partition(b"\n")[0].rstrip(b" ")
        opening, found, _ = line.partition(_UNWRITTEN)
        return opening + b"}" if found else line

    def sync(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except (OSError, ValueError):  # the log has closed, or the next write will report the error
            pass

    def _sync_regularly(self) -> None:
        synced = 0
        while not self._closed.wait(_SYNC_SECONDS):
            if synced != (synced := self.size):
                self.sync()


def _open_recording(path: Path) -> io.FileIO:
    try:
        file = io.FileIO(os.open(path, _FLAGS, 0o600), "r+")
    except OSError as error:
        advice = (
            f"Create the folder {path.parent}, or give --record another path."
            if error.errno == errno.ENOENT
            else "Give --record the path of a file that you can write."
        )
        raise InputError(f"Cannot record to {path}: {error.strerror}. {advice}") from None
    if not path.is_file():
        problem = "it is not a regular file. Give --record a file name."
    elif not try_lock(file):
        problem = "another collector is writing it. Stop that one, or record to another file."
    elif not _is_recording(file.read(4096)):
        problem = "it exists and is not a plain v1 recording. Give --record another file name."
    else:
        return file
    file.close()
    raise InputError(f"Cannot record to {path}: {problem}")


def _is_recording(head: bytes) -> bool:
    first = head.decode("utf-8-sig", "replace").lstrip().partition("\n")[0]
    is_ours = first.startswith(_LINE_STARTS) and ('"session"' in first or '"seq"' in first)
    return is_ours or not first
