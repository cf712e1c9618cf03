"""The newest events, for `/events` and `/ws`."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence

from agents_devtools_collector.chunks import Chunk
from agents_devtools_protocol import limits


class Ring:
    """Bounded by count and by bytes. Readers keep only a `seq`, so a slow one holds no memory.

    Safe across threads.
    """

    def __init__(self, capacity: int) -> None:
        self.total = 0
        self.buffered = 0
        self.last_seq = 0
        self._capacity = capacity
        self._bytes = 0
        self._batches: deque[tuple[Sequence[int], list[bytes]]] = deque()
        self._lock = threading.Lock()

    @property
    def dropped(self) -> int:
        with self._lock:
            return self.total - self.buffered

    def add(self, chunk: Chunk) -> None:
        lines = chunk.lines.split(b"\n")[:-1]
        with self._lock:
            self._batches.append((chunk.seqs, lines))
            self.last_seq = chunk.seqs[-1]
            self.total += len(lines)
            self.buffered += len(lines)
            self._bytes += len(chunk.lines) - len(lines)
            while self.buffered > self._capacity or self._bytes > limits.RING_BYTES:
                self._evict(max(self.buffered - self._capacity, 1))

    def since(self, seq: int, most_bytes: int = limits.RING_BYTES) -> tuple[list[bytes], int]:
        """The lines after `seq`, in whole batches up to about `most_bytes`, and their last seq."""
        with self._lock:
            newer = []
            for batch in reversed(self._batches):
                if batch[0][-1] <= seq:
                    break
                newer.append(batch)
        found: list[bytes] = []
        for seqs, lines in reversed(newer):
            wanted = lines[bisect_right(seqs, seq) :]
            found += wanted
            seq = seqs[-1]
            if (most_bytes := most_bytes - sum(map(len, wanted))) < 0:
                break
        return found, seq

    def _evict(self, count: int) -> None:
        seqs, lines = self._batches.popleft()
        if count < len(lines):
            self._batches.appendleft((seqs[count:], lines[count:]))
            lines = lines[:count]
        self.buffered -= len(lines)
        self._bytes -= sum(map(len, lines))
