"""Which events of an index came from which files, so that a change replaces only its own."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from agents_devtools_collector.sources.files import Skipped

# A file's size first, then what else shows that it has changed.
Stamp = tuple[int, ...]
Ranges = list[tuple[int, int]]  # each has its first and its last seq


class Part(msgspec.Struct, eq=False):
    """The events of some files that are read together."""

    files: dict[str, Stamp]
    seqs: Ranges = []
    skipped: Skipped = msgspec.field(default_factory=Skipped)
    # Only a part of session logs has these. See `LogStart.family` and `Translated.keys`.
    families: list[str] = []
    keys: bytes = b""

    @property
    def size(self) -> int:
        return sum(stamp[0] for stamp in self.files.values())


def stamp_of(path: Path) -> Stamp:
    """Raises OSError. A program can set a file's mtime back, but not its ctime."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def as_ranges(seqs: Iterable[int]) -> Ranges:
    ranges: Ranges = []
    for seq in sorted(seqs):
        if ranges and ranges[-1][1] == seq - 1:
            ranges[-1] = ranges[-1][0], seq
        else:
            ranges.append((seq, seq))
    return ranges
