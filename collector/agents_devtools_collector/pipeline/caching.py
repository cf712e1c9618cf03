"""Restore the index of some files from the cache, and save it there."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import msgspec

from agents_devtools_collector.history.cache import CacheEntry
from agents_devtools_collector.history.fingerprint import Fingerprint
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.stored import NotAsSaved, Saved, StoredIndex, new_files
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.pipeline.parts import Part, Stamp
from agents_devtools_collector.settings import Settings

# Saving copies everything, so a little new work is done again next time instead.
_WORTH_SAVING = 0.2


class _Description(msgspec.Struct):
    fingerprint: Fingerprint
    duckdb: str  # its version, since the tables hold hashes that another may compute differently
    parts: list[Part]
    index: Saved


class IndexCache:
    def __init__(self, engine: Engine, inputs: Inputs, settings: Settings) -> None:
        self._engine = engine
        self._sources = inputs.paths
        self._entry = CacheEntry((inputs.identity, settings.redact))
        self._fingerprint = engine.fingerprint
        self._saved_work = 0
        self._saved_files: set[str] = set()

    def restore(
        self, stamps: dict[str, Stamp], notify: Callable[[], None], preview: Callable[[Saved], None]
    ) -> tuple[StoredIndex, list[Part]] | None:
        """None if there is no entry, if it is damaged, or if most of its files have changed.
        `preview` is called before the entry is copied, which is slow."""
        files = new_files(self._engine)
        with closing(self._entry), suppress(msgspec.DecodeError, duckdb.Error, NotAsSaved):
            found = msgspec.msgpack.decode(self._entry.open() or b"", type=_Description)
            if not self._is_of_use(found, stamps):
                return None
            preview(found.index)
            if self._entry.restore(files):
                index = StoredIndex(self._engine, notify, files, self._still_true(found))
                self._note_saved(index, found.parts)
                return index, found.parts
        for path in files:
            path.unlink(missing_ok=True)
        return None

    def save_if_worthwhile(self, index: StoredIndex, parts: list[Part]) -> None:
        """Call it between two loads. A failure costs only time, so it is not reported."""
        has_lost_files = not self._saved_files <= {name for one in parts for name in one.files}
        if index.work - self._saved_work <= _WORTH_SAVING * index.last_seq and not has_lost_files:
            return

        def store(saved: Saved, files: list[Path]) -> None:
            description = _Description(self._fingerprint, duckdb.__version__, parts, saved)
            self._entry.store(msgspec.msgpack.encode(description), files, self._sources)

        self._note_saved(index, parts)
        with suppress(duckdb.Error, OSError, UnicodeError):  # a file's name may be no text
            index.save(store)

    def _note_saved(self, index: StoredIndex, parts: list[Part]) -> None:
        self._saved_work = index.work
        self._saved_files = {name for one in parts for name in one.files}

    def _is_of_use(self, found: _Description, stamps: dict[str, Stamp]) -> bool:
        same = sum(one.size for one in found.parts if one.files.items() <= stamps.items())
        is_mostly_same = 2 * same > sum(one.size for one in found.parts)
        is_ours = found.fingerprint.release == self._fingerprint.release
        return is_ours and found.duckdb == duckdb.__version__ and is_mostly_same

    def _still_true(self, found: _Description) -> Saved:
        if found.fingerprint.prices != self._fingerprint.prices:
            found.index.views = {}
        if found.fingerprint != self._fingerprint:
            found.index.findings = None
        return found.index
