"""A dataset of files. Session logs among them are followed while they are written."""

import threading
import time
from typing import Any

from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.queries import packed_lines
from agents_devtools_collector.pipeline.dataset import Dataset
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.loading import Loading
from agents_devtools_collector.pipeline.parts import Ranges
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.store.ring import Ring
from agents_devtools_collector.store.segments import Segment, last_seq_in

_WORTH_A_REFRESH = 50_000  # events
# Following a large folder, or a long log, must leave the machine to the agent that writes it.
_LEAST_REST_SECONDS, _MOST_REST_SECONDS, _REST_FOR_WORK = 0.5, 30, 10


class FileDataset(Dataset):
    def __init__(self, engine: Engine, ring_size: int, inputs: Inputs, settings: Settings) -> None:
        super().__init__(engine, ring_size, inputs.skipped)
        self._inputs, self._ring_size = inputs, ring_size
        self._loading = Loading(engine, inputs, settings, is_followed=bool(inputs.log_roots))
        self._is_loaded = False
        self._stopping = threading.Event()

    def status(self) -> dict[str, Any]:
        progress = None if self._is_loaded or self.error else round(self._loading.progress, 2)
        status = super().status() | {"files": self._inputs.names, "progress": progress, "lag": 0}
        if self._inputs.log_roots:
            logs = self._loading.logs
            status["logs"] = {"read": logs.read, "total": len(logs.stamps)}
            status["isFollowing"] = self._is_loaded and not self.error
            status["rewrites"] = self.index.rewrites
        return status

    async def begun(self) -> None:
        await self.changes.until(
            lambda: self.index.events or self._is_loaded or self.error or self.is_closed
        )

    def stop(self) -> None:
        super().stop()
        self._stopping.set()
        self._loading.close()

    def _holds(self, seq: int) -> bool:
        return self._is_loaded

    def _work(self) -> None:
        if (index := self._loading.open(self.index, self.changes.notify)) is not self.index:
            empty, self.index = self.index, index
            empty.close()
            self.changes.notify()
            self._refill_ring()
        self._loading.load(self._take)
        self._is_loaded = True
        self.changes.notify()
        if self.index.events > _WORTH_A_REFRESH:
            self.index.refresh_all().result()
        # The page goes on to build views and run rules, and that work is saved too.
        rest = 0.0
        while self._loading.may_change and not self._stopping.wait(rest):
            started = time.monotonic()
            self._loading.follow()
            rest = (time.monotonic() - started) * _REST_FOR_WORK
            rest = min(max(rest, _LEAST_REST_SECONDS), _MOST_REST_SECONDS)
            self._loading.save()
            self.changes.notify()

    def _take(self, segment: Segment, replaces: Ranges) -> None:
        self.ring.add(segment)
        self._load(segment.lines, segment.has_unknown_fields, replaces)

    def _refill_ring(self) -> None:
        ring = Ring(self._ring_size, self.index.expander)
        after = max(self.index.last_seq - self._ring_size, 0)
        for lines in packed_lines(self.index, {"after": after}) if self.index.events else ():
            ring.add(Segment(lines, list(map(last_seq_in, lines.splitlines(True)))))
        ring.total, ring.last_seq = self.index.events, self.index.last_seq
        self.ring = ring
