"""Fill an index from files. What the cache holds is restored, and only the rest is read."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.index.engine import Engine
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.stored import Saved, StoredIndex, new_files
from agents_devtools_collector.pipeline.caching import IndexCache
from agents_devtools_collector.pipeline.inputs import Inputs, Unit
from agents_devtools_collector.pipeline.log_parts import LogParts, Replacement
from agents_devtools_collector.pipeline.logs import translate
from agents_devtools_collector.pipeline.parts import Part, Ranges, as_ranges
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.sources.files import Skipped
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import SEGMENT_BYTES, Segment
from agents_devtools_protocol import limits

_UNNUMBERED = len(b'{"v":1,"seq":0,')
_FIRST_BATCH_BYTES, _BATCH_BYTES = limits.MIB // 4, 64 * limits.MIB
_LINES_REMEMBERED = 100_000
_BYTES_BETWEEN_REFRESHES = 20 * limits.MIB
_WORTH_A_PREVIEW = 512 * limits.MIB
_ROOM_FOR_FILES = 64 * limits.MIB
_FIRST_SAVE_BYTES = 256 * limits.MIB


class Loading:
    """For one thread, except `close` and the figures of progress."""

    def __init__(
        self, engine: Engine, inputs: Inputs, settings: Settings, *, is_followed: bool = False
    ) -> None:
        """Logs that are followed are read newest first."""
        self.logs = LogParts(inputs.log_roots, settings.redactor(), inputs.selection, is_followed)
        self._engine, self._inputs, self._is_followed = engine, inputs, is_followed
        self._redactor = settings.redactor()
        # The cache is always redacted, like the history.
        is_cached = inputs.is_worth_caching and not (settings.no_history or settings.no_redact)
        self._cache = IndexCache(engine, inputs, settings) if is_cached else None
        self._unread = Skipped(inputs.skipped.count, list(inputs.skipped.lines))  # before any part
        self._parts: dict[Part, None] = {}
        # The seq of each line of a part, by the line's hash.
        self._lines_of: LRUCache[Part, dict[int, int]] = LRUCache(_LINES_REMEMBERED, len)
        self._waiting: list[Segment] = []
        self._gone: Ranges = []
        self._waiting_bytes = self._seq = self._done = self._reading = self._size = 0
        self._is_whole = True  # whether the index holds just what `_parts` says
        self._saves_at = _FIRST_SAVE_BYTES

    @property
    def progress(self) -> float:
        return min((self._done + self._reading * self._inputs.progress) / max(self._size, 1), 1)

    @property
    def may_change(self) -> bool:
        """Whether `follow` or `save` can have anything to do."""
        return self._is_followed or self._cache is not None

    def open(self, empty: Index | None = None, notify: Callable[[], None] = lambda: None) -> Index:
        """Return the index, restored from the cache if possible. With no cache, `empty` is used."""
        self.logs.scan()
        self._units = self._inputs.units()
        stamps = {name: stamp for unit in self._units for name, stamp in unit.files.items()}
        stamps |= self.logs.stamps
        self._size = sum(unit.size for unit in self._units)
        self._size += sum(stamp[0] for stamp in self.logs.stamps.values())
        parts: list[Part] = []
        # An index in files fails for good if its disk fills up. One in memory spills only at need.
        if shutil.disk_usage(self._engine.folder).free < _ROOM_FOR_FILES + 4 * self._size:
            self._cache = None
        if self._cache is None:
            self.index = empty or Index(self._engine, notify)
        elif restored := self._cache.restore(stamps, notify, partial(self._preview, empty, notify)):
            self.index, parts = restored
        else:
            self.index = StoredIndex(self._engine, notify, new_files(self._engine))
        self.index.rewrites = int(bool(empty and empty.events))
        self._seq = self.index.last_seq
        self._refreshes_at = self.index.size + _BYTES_BETWEEN_REFRESHES
        for part in parts:
            self._add(part)
            if part.families:
                self.logs.add(part)
        return self.index

    def load(self, take: Callable[[Segment, Ranges], None] | None = None) -> None:
        """Read all that the index lacks. Raises InputError.

        `take` must load each segment, and remove the events of the given ranges of seqs.
        """
        self._take = take or self._load_as_it_is
        self._load_units()
        if not self._is_followed:
            self._load_logs(self.logs.changed())
        batch_bytes = _FIRST_BATCH_BYTES
        while self._is_followed and (changed := self.logs.changed()):
            self._load_logs(batch := self.logs.newest(changed, batch_bytes))
            if len(batch) == len(changed):
                break
            if (batch_bytes := min(batch_bytes * 4, _BATCH_BYTES)) == _BATCH_BYTES:
                self.logs.scan()  # this takes long, and a log may be written meanwhile
        self.logs.rest()

    def follow(self) -> None:
        """Read the logs that have changed since. Raises InputError."""
        self.logs.scan()
        self._load_logs(self.logs.changed())
        self.logs.rest()

    def save(self) -> None:
        """Put the index in the cache, if enough work has been done since it was last there."""
        if self._cache and self._is_whole and isinstance(self.index, StoredIndex):
            self._cache.save_if_worthwhile(self.index, list(self._parts))

    def close(self) -> None:
        self._inputs.stop()
        self.logs.close()

    def _preview(self, empty: Index | None, notify: Callable[[], None], saved: Saved) -> None:
        """A large entry takes seconds to copy, so the page gets the newest logs meanwhile."""
        if empty and self._is_followed and self._size > _WORTH_A_PREVIEW:
            empty.origin = saved.origin  # so that the page stays where it is afterwards
            newest = self.logs.newest(list(self.logs.stamps), _FIRST_BATCH_BYTES)
            translated = translate(list(map(Path, newest)), self._redactor)
            empty.blobs.put_rows(translated.blobs)
            for segment in _segments(enumerate(translated.lines.split(b"\n")[:-1], 1)):
                empty.load(segment.lines)
            notify()

    def _load_as_it_is(self, segment: Segment, gone: Ranges) -> None:
        self.index.load(segment.lines, segment.has_unknown_fields, replaces=gone)

    def _load_units(self) -> None:
        self._is_whole = False
        held = {tuple(part.files.items()): part for part in self._parts if not part.families}
        wanted = [unit for unit in self._units if not held.pop(tuple(unit.files.items()), None)]
        if outdated := list(held.values()):
            self._drop(outdated)
            self._remove([one for part in outdated for one in part.seqs])
        for unit in wanted:
            self._load_unit(unit)
        self._flush()
        self._is_whole = True

    def _load_unit(self, unit: Unit) -> None:
        skipped, first, self._reading = self._inputs.skipped, self._seq + 1, unit.size
        count, listed = skipped.count, len(skipped.lines)
        packer = Packer(self.index.blobs, self._redactor)
        for segment in self._inputs.segments(packer, unit, self._seq):
            self._queue(segment)
        own = Skipped(skipped.count - count, skipped.lines[listed:])
        self._parts[Part(unit.files, [(first, self._seq)] * (first <= self._seq), own)] = None
        self._done, self._reading = self._done + unit.size, 0

    def _load_logs(self, names: list[str]) -> None:
        self._is_whole = False
        for replacement in self.logs.replacements(names, self._is_followed):
            self._load_log(replacement)
            # Loads go before refreshes, so without this the page would wait longer and longer. The
            # workers go on translating meanwhile.
            if self.index.size >= self._refreshes_at:
                self._refreshes_at = self.index.size + _BYTES_BETWEEN_REFRESHES
                self.index.catch_up({"_native_runs"})
        self._flush()
        self._is_whole = True
        if self._is_followed and self._done >= self._saves_at:  # the user may not wait for all
            self._saves_at = 2 * self._done
            self.save()

    def _load_log(self, replacement: Replacement) -> None:
        """A log that grows keeps most of its lines. Those stay as they are, with their seqs."""
        old, part, translated = replacement
        earlier: dict[int, int] = {}
        gone: Ranges = []
        for one in old:
            if (known := self._lines_of.pop(one, None)) and earlier.keys().isdisjoint(known):
                earlier |= known
            else:
                gone += one.seqs
        lines = _by_hash(translated.lines.split(b"\n")[:-1])
        gone += as_ranges(seq for key, seq in earlier.items() if key not in lines)
        self._remove(gone)
        new = [key for key in lines if key not in earlier]
        seqs = {key: seq for key, seq in earlier.items() if key in lines}
        seqs |= {key: seq for seq, key in enumerate(new, self._seq + 1)}
        try:
            self.index.blobs.put_rows(translated.blobs)
        except OSError as error:
            raise InputError(f"Cannot keep the long values: {error.strerror}.") from None
        for segment in _segments((seqs[key], lines[key]) for key in new):
            self._queue(segment)
        self._drop(old)
        if part.files:
            part.seqs = as_ranges(seqs.values())
            self._add(part)
            # Remember the lines of the logs that are likely to grow: the newest, and changed ones.
            room = _LINES_REMEMBERED - self._lines_of.currsize * (not old)
            if self._is_followed and len(seqs) <= room:
                self._lines_of[part] = seqs

    def _add(self, part: Part) -> None:
        self._parts[part] = None
        self._done += part.size
        self._inputs.skipped.take_in(part.skipped)

    def _drop(self, parts: list[Part]) -> None:
        for part in parts:
            del self._parts[part]
            self._done -= part.size
        if any(part.skipped.count for part in parts):
            skipped = self._inputs.skipped
            skipped.count, skipped.lines = 0, []
            skipped.take_in(self._unread)
            for part in self._parts:
                skipped.take_in(part.skipped)

    def _remove(self, gone: Ranges) -> None:
        """The next load removes them, so that a reader sees a run's old events or its new ones."""
        if gone:
            self._flush()
            self._gone, self._seq = gone, self._seq + 1

    def _queue(self, segment: Segment) -> None:
        """Each load has a fixed cost, so small segments wait for others."""
        self._inputs.has_selected_nothing = False
        self._seq = segment.seqs[-1]
        self._waiting.append(segment)
        self._waiting_bytes += len(segment.lines)
        if self._waiting_bytes >= min(self.index.size, SEGMENT_BYTES // 2):
            self._flush()

    def _flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        gone, self._gone = self._gone, []
        if waiting or gone:
            lines = b"".join(one.lines for one in waiting)
            seqs = [seq for one in waiting for seq in one.seqs]
            has_unknown_fields = any(one.has_unknown_fields for one in waiting)
            self._take(Segment(lines, seqs, has_unknown_fields), gone)


def _by_hash(lines: list[bytes]) -> dict[int, bytes]:
    found: dict[int, bytes] = {}
    for line in lines:
        key = hash(line)
        while key in found:  # two lines may be the same
            key += 1
        found[key] = line
    return found


def _segments(lines: Iterable[tuple[int, bytes]]) -> Iterator[Segment]:
    numbered, seqs, size = [], [], 0
    for seq, line in lines:
        numbered.append(b'{"v":1,"seq":%d,%b\n' % (seq, line[_UNNUMBERED:]))
        seqs.append(seq)
        if (size := size + len(line)) >= SEGMENT_BYTES:
            yield Segment(b"".join(numbered), seqs)
            numbered, seqs, size = [], [], 0
    if seqs:
        yield Segment(b"".join(numbered), seqs)
