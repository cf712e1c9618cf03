"""An index that lives in files, so that it can be saved and go on in another process."""

import uuid
from collections.abc import Callable
from pathlib import Path

import msgspec

from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.stages import Stages
from agents_devtools_collector.store.abridging import Abridger
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander


class Saved(msgspec.Struct):
    """What an index knows besides its files."""

    token: str  # is in the database too, to show that the two are of the same moment
    origin: str | None
    events: int
    last_seq: int
    unloadable: int
    size: int
    stages: Stages
    delta_bytes: int
    has_calls: bool
    reads_blobs: bool
    views: dict[str, int]  # the seq at which each stands
    findings: bytes | None


class NotAsSaved(Exception):
    pass


def new_files(engine: Engine) -> list[Path]:
    """Name the private files of one index."""
    name = uuid.uuid4().hex
    return [engine.folder / f"{name}.{kind}" for kind in ("tables", "blobs", "texts")]


class StoredIndex(Index):
    def __init__(
        self,
        engine: Engine,
        notify: Callable[[], None],
        files: list[Path],
        saved: Saved | None = None,
    ) -> None:
        """With `saved`, the files are copies of those that `save` gave. May raise NotAsSaved."""
        self._files = files
        for path in files[1:]:
            path.touch()
        expander = Expander(BlobStore(files[1]), Abridger(BlobStore(files[2])))
        super().__init__(engine, notify, expander, files[0], saved.stages if saved else None)
        if saved:
            self._restore(saved)

    @property
    def work(self) -> int:
        """Rises with each event that is loaded, or that a view or the rules have taken in."""
        return self.last_seq + sum(self._present.seqs().values()) + self._diagnosis.seq

    def save(self, store: Callable[[Saved, list[Path]], None]) -> None:
        """Call `store` while the files are complete and locked. Raises duckdb.Error or OSError."""
        findings = self._diagnosis.saved()

        def save() -> None:
            saved = Saved(
                uuid.uuid4().hex, self.origin, self.events, self.last_seq, self.unloadable,
                self.size, self._stages, self._delta_bytes, self._has_calls,
                self.engine.blob_function.is_enabled, self._present.seqs(), findings,
            )  # fmt: skip
            with self.engine.cursor(self._present.database) as cursor:
                cursor.execute(f"create or replace table _saved as select '{saved.token}' as token")
                cursor.execute(f"checkpoint {self._present.database}")
            with self.blobs.unchanging(), self._abridger.store.unchanging():
                store(saved, self._files)

        self._writer.submit(save).result()

    def _restore(self, saved: Saved) -> None:
        with self.engine.cursor(self._present.database) as cursor:
            if cursor.execute("select token from _saved").fetchall() != [(saved.token,)]:
                self.close()
                raise NotAsSaved
        self.origin, self.events, self.last_seq = saved.origin, saved.events, saved.last_seq
        self.unloadable, self.size = saved.unloadable, saved.size
        self._delta_bytes, self._has_calls = saved.delta_bytes, saved.has_calls
        self._present.adopt(saved.views)
        self._reader.lacks_earlier_calls = "_calls" in saved.views
        if saved.reads_blobs:
            self.engine.enable(self.engine.blob_function)
        if saved.findings:
            self._diagnosis.restore(saved.findings)

    def _detach(self) -> None:
        super()._detach()
        for path in self._files:
            path.unlink(missing_ok=True)
