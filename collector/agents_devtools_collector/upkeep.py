"""What a collector does for the history in the background: ending, summarising and deleting."""

import asyncio
import copy
import time
from contextlib import suppress

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.history.retention import enforce, settle_earlier
from agents_devtools_collector.history.sessions import Session
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.pipeline.session_writer import SessionWriter
from agents_devtools_collector.settings import Settings

_CHECK_SECONDS, _RETENTION_SECONDS = 1.0, 600
# The list works out a missing summary from the file, so none is worth more than this.
_EXIT_SECONDS, _MOST_SUMMARISED_EVENTS = 0.15, 50_000


class Upkeep:
    def __init__(self, live: LiveDataset, settings: Settings) -> None:
        self._live, self._keeper, self._settings = live, live.keeper, settings
        self._summaries: set[asyncio.Task[None]] = set()
        self._tidied: tuple[float, str] | None = None  # when, and the newest session then

    async def run(self) -> None:
        if recording := self._keeper.recording:
            size = self._live.log.earlier_size
            await asyncio.to_thread(settle_earlier, recording, size, self._keeper.is_own)
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            self._keeper.check()
            await self._tidy()

    def summarise_soon(self, writer: SessionWriter, launch: str | None) -> None:
        is_quick = self._live.ring.total <= _MOST_SUMMARISED_EVENTS
        # A summary holds a prompt, and history is always redacted.
        if is_quick and writer.is_listed and not (writer.problem or self._settings.no_redact):
            self._summaries.add(task := asyncio.create_task(self._summarise(writer, launch)))
            task.add_done_callback(self._summaries.discard)

    async def finish(self) -> None:
        """Call while the index still answers."""
        self._keeper.close()
        own = self._keeper.own
        if own and own.session.kind != "run" and own.events == self._live.ring.total:
            self.summarise_soon(own, None)
        if self._summaries:
            await asyncio.wait(self._summaries, timeout=_EXIT_SECONDS)
        for task in self._summaries:
            task.cancel()
        if self._tidied is None:  # or one who runs only short commands would keep everything
            await self._tidy()

    async def _tidy(self) -> None:
        """Delete old sessions, after each new one and from time to time."""
        now, newest = time.monotonic(), "".join(list(self._keeper.ids)[-1:])
        when, known = self._tidied or (-_RETENTION_SECONDS, None)
        if self._keeper.retention and (newest != known or now - when > _RETENTION_SECONDS):
            self._tidied = now, newest
            await asyncio.to_thread(enforce, self._keeper.retention)

    async def _summarise(self, writer: SessionWriter, launch: str | None) -> None:
        session = copy.copy(writer.session)
        await self._live.settled()
        is_all = writer.events == self._live.ring.total
        with suppress(InputError, QueryError):
            await asyncio.to_thread(self._work_out, session, None if is_all else launch)
            self._keeper.summarised(writer, session)

    def _work_out(self, session: Session, launch: str | None) -> None:
        from agents_devtools_collector.reports.data import LocalData
        from agents_devtools_collector.reports.sessions import summarise

        with self._live.reading() as index:
            summarise(session, LocalData(index), launch, index.engine.fingerprint)
