"""An index and the thread that fills it."""

import contextlib
import threading
import uuid
from collections.abc import Iterator
from typing import Any

import duckdb

from agents_devtools_collector.base.changes import Changes
from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.terminal_log import logger
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.recording.redaction import Redactor
from agents_devtools_collector.recording.ring import Ring
from agents_devtools_collector.sources.files import Skipped


class Dataset:
    """What the page and the API read. Subclasses say where the lines come from."""

    def __init__(self, engine: Engine, ring: Ring, skipped: Skipped) -> None:
        self.id = uuid.uuid4().hex[:12]
        self.changes = Changes()
        self.index = Index(engine, self.changes.announce)
        self.ring = ring
        self.skipped = skipped
        self.error: str | None = None
        self.discarded = 0
        self.is_closed = False
        self._thread = threading.Thread(target=self._fill, name="indexer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Tell the thread to end after its present chunk."""
        self.is_closed = True
        self.changes.announce()

    def discard(self) -> None:
        """Free the index. Blocks until the thread has ended."""
        self.stop()
        self._thread.join()
        self.index.close()

    async def settled(self) -> None:
        """Wait until the index holds all that has been acknowledged, or all of the files."""
        target = self.ring.last_seq
        await self.changes.until(lambda: self._holds(target) or self.error or self.is_closed)

    def status(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "events": self.index.events,
            "lastSeq": self.index.last_seq,
            "lag": max(
                self.ring.total - self.index.events - self.index.unloadable - self.discarded, 0
            ),
            "refreshes": self.index.background.rounds,
            "isRefreshing": self.index.background.is_busy,
            "discarded": self.discarded,
            "evicted": self.ring.dropped,
            "unloadable": self.index.unloadable,
            "skipped": {"count": self.skipped.count, "lines": list(self.skipped.lines)},
            "error": self.error,
        }

    def _prepare_views(self) -> None:
        """Spare the next reader the wait. If this fails, that reader will hear why."""
        with contextlib.suppress(duckdb.Error):
            self.index.catch_up()

    def _holds(self, seq: int) -> bool:
        return self.index.last_seq >= seq

    def _lines(self) -> Iterator[bytes]:
        raise NotImplementedError

    def _fill(self) -> None:
        try:
            for lines in self._lines():
                if self.is_closed:
                    return
                self.index.load(lines)
                self.changes.announce()
        except Exception as error:
            if not self.is_closed:
                cause = error if isinstance(error, InputError) else repr(error)
                self.error = f"Indexing has stopped: {cause}"
                logger().error("indexing stopped", cause=str(cause))
        finally:
            self.changes.announce()


class FileDataset(Dataset):
    def __init__(
        self, engine: Engine, ring: Ring, inputs: Inputs, redactor: Redactor | None
    ) -> None:
        super().__init__(engine, ring, inputs.skipped)
        self._inputs = inputs
        self._redactor = redactor
        self._is_loaded = False

    def status(self) -> dict[str, Any]:
        progress = None if self._is_loaded or self.error else round(self._inputs.progress, 2)
        return super().status() | {"files": self._inputs.names, "progress": progress}

    def stop(self) -> None:
        super().stop()
        self._inputs.stop()

    def _holds(self, seq: int) -> bool:
        return self._is_loaded

    def _lines(self) -> Iterator[bytes]:
        for chunk in self._inputs.chunks(self._redactor):
            self.ring.add(chunk)
            yield chunk.lines
        self._is_loaded = True
        self.changes.announce()
        if self.index.events > 50_000:
            self._prepare_views()
