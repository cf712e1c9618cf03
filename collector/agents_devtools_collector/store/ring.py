"""The newest events, for `/events` and `/ws`."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.references import PACKED_END, has_blobs, whole_size
from agents_devtools_collector.store.segments import Segment
from agents_devtools_protocol import limits


class _Part(NamedTuple):
    lines: bytes
    seqs: list[int] | range
    whole_bytes: int


class Ring:
    """Bounded by count and by bytes. Readers keep only a `seq`, so a slow one holds no memory.

    Segments are cut into lines only when they are read, which most never are. Safe across threads.
    """

    def __init__(self, capacity: int, expander: Expander) -> None:
        self._expander = expander
        self.total = 0
        self.last_seq = 0
        self._capacity = capacity
        self._segments: deque[_Part] = deque()
        self._held = 0  # may exceed the capacity, since only whole segments are dropped
        self._bytes = 0
        self._lock = threading.RLock()

    @property
    def buffered(self) -> int:
        return min(self._held, self._capacity)

    @property
    def dropped(self) -> int:
        with self._lock:
            return self.total - self.buffered

    def add(self, segment: Segment) -> None:
        for part in _parts(segment):
            with self._lock:
                self._segments.append(part)
                self.last_seq = part.seqs[-1]
                self.total += len(part.seqs)
                self._held += len(part.seqs)
                self._bytes += part.whole_bytes
                while self._segments and self._is_oldest_to_go():
                    oldest = self._segments.popleft()
                    self._held -= len(oldest.seqs)
                    self._bytes -= oldest.whole_bytes

    def since(self, seq: int, most_bytes: int) -> tuple[list[bytes], int]:
        """The lines after `seq`, in whole segments up to about `most_bytes`, and their last seq."""
        with self._lock:
            if self._segments and self._held > self._capacity:
                seq = max(seq, self._segments[0].seqs[self._held - self._capacity - 1])
            newer = []
            for segment in reversed(self._segments):
                if segment.seqs[-1] <= seq:
                    break
                newer.append(segment)
        found: list[bytes] = []
        for lines, seqs, size in reversed(newer):
            found += lines.split(b"\n")[bisect_right(seqs, seq) : -1]
            found[-1] = self._expander.line(found[-1])
            seq = seqs[-1]
            if (most_bytes := most_bytes - size) < 0:
                break
        return found, seq

    def _is_oldest_to_go(self) -> bool:
        younger = self._held - len(self._segments[0].seqs)
        return younger >= self._capacity or (younger > 0 and self._bytes > limits.RING_BYTES)


def _parts(segment: Segment) -> Iterator[_Part]:
    """Cut after each line with references, since one such line may expand to megabytes."""
    lines, seqs, _ = segment
    start = first = 0
    may_have_some = has_blobs(lines)
    while may_have_some and (end := lines.find(PACKED_END + b"\n", start)) >= 0:
        part = lines[start : end + len(PACKED_END) + 1]
        count, last = part.count(b"\n"), part.rfind(b"\n", 0, -1) + 1
        yield _Part(part, seqs[first : first + count], last + whole_size(part[last:-1]))
        start, first = start + len(part), first + count
    if start < len(lines):
        yield _Part(lines[start:], seqs[first:], len(lines) - start)
