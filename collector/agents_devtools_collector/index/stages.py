"""Divide an index's events into stages, each of which is small enough to work on in memory."""

from msgspec import Struct

from agents_devtools_collector.index.long_events import LONG_BYTES
from agents_devtools_collector.store.references import REFERENCE
from agents_devtools_protocol import limits

_STAGE_BYTES = 48 * limits.MIB
# A view makes several copies of a large value as it works, so large events count for more.
_LARGE_EVENT_BYTES, _LARGE_EVENT_WEIGHT = 2_000, 8


class Stages(Struct):
    ends: dict[int, int] = {}  # the index's size at each seq that ends a stage
    # The views hold only excerpts of large values, so their stages can be longer.
    view_ends: list[int] = []
    weight: int = 0  # of the stages that have not ended yet
    view_weight: int = 0

    def add(self, lines: bytes, events: int, blob_bytes: int, seq: int, size: int) -> bool:
        """Count lines that bring the index to `seq` and `size`. True if they end a stage."""
        self.weight += _weight(lines, events) + blob_bytes * _LARGE_EVENT_WEIGHT
        if is_full := self.weight >= _STAGE_BYTES:
            self.weight, self.ends[seq] = 0, size
        return is_full

    def add_for_views(self, abridged: bytes, events: int, seq: int) -> None:
        references = REFERENCE.findall(abridged) if b"$" in abridged else ()
        excerpt_bytes = sum(min(int(size), LONG_BYTES) for _, size in references)
        self.view_weight += _weight(abridged, events) + excerpt_bytes
        if self.view_weight >= _STAGE_BYTES:
            self.view_weight = 0
            self.view_ends.append(seq)


def _weight(lines: bytes, events: int) -> int:
    return len(lines) * (_LARGE_EVENT_WEIGHT if len(lines) > events * _LARGE_EVENT_BYTES else 1)
