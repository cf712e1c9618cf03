"""The newest events, for `/events` and `/ws`."""

import threading
from bisect import bisect_right
from collections import deque

from agents_devtools_collector.recording.chunks import Chunk
from agents_devtools_protocol import limits


class Ring:
    """Bounded by count and by bytes. Readers keep only a `seq`, so a slow one holds no memory.

    Chunks are cut into lines only when they are read, which most never are. Safe across threads.
    """

    def __init__(self, capacity: int) -> None:
        self.total = 0
        self.last_seq = 0
        self._capacity = capacity
        self._chunks: deque[Chunk] = deque()
        self._held = 0  # with those of the oldest chunk that are past the capacity
        self._bytes = 0
        self._lock = threading.RLock()

    @property
    def buffered(self) -> int:
        return min(self._held, self._capacity)

    @property
    def dropped(self) -> int:
        with self._lock:
            return self.total - self.buffered

    def add(self, chunk: Chunk) -> None:
        with self._lock:
            self._chunks.append(chunk)
            self.last_seq = chunk.seqs[-1]
            self.total += len(chunk.seqs)
            self._held += len(chunk.seqs)
            self._bytes += len(chunk.lines)
            while self._chunks and self._is_oldest_to_go():
                oldest = self._chunks.popleft()
                self._held -= len(oldest.seqs)
                self._bytes -= len(oldest.lines)

    def since(self, seq: int, most_bytes: int) -> tuple[list[bytes], int]:
        """The lines after `seq`, in whole chunks up to about `most_bytes`, and their last seq."""
        with self._lock:
            if self._chunks and self._held > self._capacity:
                seq = max(seq, self._chunks[0].seqs[self._held - self._capacity - 1])
            newer = []
            for chunk in reversed(self._chunks):
                if chunk.seqs[-1] <= seq:
                    break
                newer.append(chunk)
        found: list[bytes] = []
        for lines, seqs, _ in reversed(newer):
            found += lines.split(b"\n")[bisect_right(seqs, seq) : -1]
            seq = seqs[-1]
            if (most_bytes := most_bytes - len(lines)) < 0:
                break
        return found, seq

    def _is_oldest_to_go(self) -> bool:
        younger = self._held - len(self._chunks[0].seqs)
        return younger >= self._capacity or (younger > 0 and self._bytes > limits.RING_BYTES)
