"""An index and the thread that fills it."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.notifier import Notifier
from agents_devtools_collector.base.terminal_log import logger
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.sources.files import Skipped
from agents_devtools_collector.store.ring import Ring
from agents_devtools_protocol import limits

_RETRY_SECONDS = 0.2


class Dataset:
    """What the page and the API read. Subclasses say where the lines come from."""

    def __init__(self, engine: Engine, ring_size: int, skipped: Skipped) -> None:
        self.id = uuid.uuid4().hex[:12]
        self.changes = Notifier()
        self.index = Index(engine, self.changes.notify)
        self.ring = Ring(ring_size, self.index.expander)
        self.skipped = skipped
        self.error: str | None = None
        self.discarded = 0
        self.is_closed = False
        self._thread = threading.Thread(target=self._fill, name="indexer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Tell the thread to end after its present segment."""
        self.is_closed = True
        self.changes.notify()

    def join(self) -> None:
        self._thread.join()

    def discard(self) -> None:
        """Wait for the thread to end. The index is freed when its last reader has finished."""
        self.stop()
        self.join()
        self.index.close()

    @contextlib.contextmanager
    def reading(self) -> Iterator[Index]:
        """The index, held open even if it is replaced or discarded meanwhile."""
        while not (index := self.index).retain():
            if index is self.index:
                raise InputError("That file is no longer open. Drop it into the page again.")
        try:
            yield index
        finally:
            index.close()

    @property
    def is_numbering(self) -> bool:
        """True while the events of earlier sessions are still being read into the ring."""
        return False

    async def numbered(self) -> None:
        await self.changes.until(lambda: not self.is_numbering or self.error or self.is_closed)

    async def begun(self) -> None:
        """Wait for the first events of files, since the page waits long before it reads again."""

    async def settled(self) -> None:
        """Wait until the index holds all that has been acknowledged, or all of the files."""
        await self.numbered()
        target = self.ring.last_seq
        await self.changes.until(lambda: self._holds(target) or self.error or self.is_closed)

    def status(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "origin": self.index.origin,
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

    def _holds(self, seq: int) -> bool:
        return self.index.last_seq >= seq

    def _work(self) -> None:
        """Call `_load` with each segment, on the dataset's own thread."""
        raise NotImplementedError

    def _wait_for_room(self, since: float, cause: str) -> None:
        """A query may hold the memory for a moment, so only a lasting failure is reported."""
        if self.is_closed:
            raise InputError(cause)
        if not self.error and time.monotonic() - since >= limits.LOAD_PATIENCE_SECONDS:
            self.error = f"The index cannot take more events, and keeps trying: {cause}."
            logger().error("the index cannot take more events", cause=cause)
            self.changes.notify()
        time.sleep(_RETRY_SECONDS)

    def _load(
        self, lines: bytes, has_unknown_fields: bool, replaces: Sequence[tuple[int, int]] = ()
    ) -> None:
        if self.is_closed:
            raise InputError("The reading was stopped.")
        wait = partial(self._wait_for_room, time.monotonic())
        self.index.load(lines, has_unknown_fields, wait, replaces)
        self.error = None
        self.changes.notify()

    def _fill(self) -> None:
        try:
            self._work()
        except Exception as error:
            if not self.is_closed:
                cause = error if isinstance(error, InputError) else repr(error)
                self.error = f"Indexing has stopped: {cause}"
                logger().error("indexing stopped", cause=str(cause))
        finally:
            self.changes.notify()
