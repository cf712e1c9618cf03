"""The cache of work on files. An entry is one file, which is replaced whole and never changed, so
any number of commands can use it at once. It can always be deleted."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
from xxhash import xxh3_64, xxh3_128_hexdigest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.whole_file import drafting, remove_drafts
from agents_devtools_collector.history.home import Retention, home, private_folder
from agents_devtools_protocol import limits

_FOLDER = "cache"
_IS_OURS = re.compile(r"[0-9a-f]{32}\.cache").fullmatch
_CHECKSUM_BYTES = 8


class _Header(msgspec.Struct):
    sources: list[bytes]  # the entry must not outlive these paths
    created: float  # when its oldest content was read
    sizes: list[int]  # of the sections that follow, each with its checksum after it


class CacheEntry:
    """Holds a description, which is read first, and some files."""

    def __init__(self, key: object) -> None:
        self._name = xxh3_128_hexdigest(ascii(key).encode()) + ".cache"
        self._created = time.time()
        self._file: BinaryIO | None = None
        self._header = _Header([], 0, [])

    def open(self) -> bytes | None:
        """Return the description, or None if the entry is missing or damaged."""
        with suppress(OSError, ValueError, IndexError, InputError):
            self._file = file = (home() / _FOLDER / self._name).open("rb")
            self._header = header = _read_header(file)
            if not _is_outdated(header, Retention.chosen()):
                return b"".join(_section(file, header.sizes[0]))
        return None

    def restore(self, files: Sequence[Path]) -> bool:
        """After `open`, copy the entry's files to these paths. False if they are damaged."""
        assert self._file is not None
        try:
            for path, size in zip(files, self._header.sizes[1:], strict=True):
                with path.open("wb") as copy:
                    copy.writelines(_section(self._file, size))
        except (OSError, ValueError):
            return False
        self._created = self._header.created
        with suppress(OSError):  # the entries that were used least lately go first
            os.utime(home() / _FOLDER / self._name)
        return True

    def close(self) -> None:
        if self._file:
            self._file.close()

    def store(self, description: bytes, files: Sequence[Path], sources: Sequence[Path]) -> None:
        """Replace the entry, if it fits and the folder can be written."""
        with suppress(OSError, InputError):
            sizes = [len(description), *(path.stat().st_size for path in files)]
            retention, folder = Retention.chosen(), private_folder(_FOLDER)
            # A full disk would harm the agent, and a cache is never worth that.
            if sum(sizes) > min(retention.bytes, shutil.disk_usage(folder).free // 2):
                (folder / self._name).unlink(missing_ok=True)
                return
            header = _Header(list(map(os.fsencode, sources)), self._created, sizes)
            with drafting(folder / self._name) as draft, draft.open("wb") as entry:
                draft.chmod(0o600)
                entry.write(msgspec.json.encode(header) + b"\n")
                _write_section(entry, [description])
                for path, size in zip(files, sizes[1:], strict=True):
                    with path.open("rb") as file:
                        _write_section(entry, _chunks(file, size))
            prune(retention)


def prune(retention: Retention) -> None:
    """Delete the entries whose files have gone or that are too old, and then those that were used
    least lately, until the rest fit."""
    room, kept = retention.bytes, []
    for path in _entries():
        with suppress(OSError):
            try:
                with path.open("rb") as file:
                    is_outdated = _is_outdated(_read_header(file), retention)
            except ValueError:
                is_outdated = True
            if is_outdated:
                path.unlink()
            else:
                kept.append((path.stat(), path))
    for status, path in sorted(kept, key=lambda one: -one[0].st_mtime):
        if (room := room - status.st_size) < 0:
            with suppress(OSError):
                path.unlink()
    remove_drafts(home() / _FOLDER)


def clear() -> None:
    for path in _entries():
        with suppress(OSError):
            path.unlink()
    remove_drafts(home() / _FOLDER, min_age_seconds=0)


def _entries() -> list[Path]:
    return [path for path in (home() / _FOLDER).glob("*.cache") if _IS_OURS(path.name)]


def _is_outdated(header: _Header, retention: Retention) -> bool:
    """An entry holds prompts too, and keeps some of a file that has changed or gone."""
    is_old = time.time() - header.created > retention.seconds
    return is_old or not all(Path(os.fsdecode(one)).exists() for one in header.sources)


def _read_header(file: BinaryIO) -> _Header:
    """Raises ValueError."""
    try:
        return msgspec.json.decode(file.readline(64 * limits.MIB), type=_Header)
    except msgspec.DecodeError:
        raise ValueError from None


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0 and (chunk := file.read(min(size, limits.MIB))):
        size -= len(chunk)
        yield chunk


def _write_section(entry: BinaryIO, chunks: Iterable[bytes]) -> None:
    checksum = xxh3_64()
    for chunk in chunks:
        checksum.update(chunk)
        entry.write(chunk)
    entry.write(checksum.digest())


def _section(entry: BinaryIO, size: int) -> Iterator[bytes]:
    """Raises ValueError at the end, if it is not what was written."""
    checksum = xxh3_64()
    for chunk in _chunks(entry, size):
        checksum.update(chunk)
        yield chunk
    if entry.read(_CHECKSUM_BYTES) != checksum.digest():
        raise ValueError
