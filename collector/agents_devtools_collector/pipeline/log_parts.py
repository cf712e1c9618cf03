"""Find the session logs that are new or have changed, and translate those that belong together.

A log may repeat the calls of another, or be its sub-agent's. Their first lines usually show that.
Otherwise they turn out to share a key once they are translated, and are translated again together.
"""

import re
import time
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.pipeline.log_workers import LogWorkers
from agents_devtools_collector.pipeline.logs import Translated, translate, unless_gone
from agents_devtools_collector.pipeline.parts import Part, Stamp, stamp_of
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.sources.log_folders import LogStart, about_log, log_files
from agents_devtools_protocol import limits

_WORTH_WORKERS, _AHEAD_BYTES = 3 * limits.MIB, 12 * limits.MIB
_GATHERED_BYTES = 3 * limits.MIB
_WORKING_SECONDS = 600  # a tool, or a person who is asked to allow it, may take long
_TAIL_BYTES, _TIMES_REMEMBERED = 16 * 1024, 100_000
_TIMES = re.compile(rb'"timestamp": ?"(\d{4}-[\d:.T-]+)').findall


_Result = tuple[set[str], Translated]


class Replacement(NamedTuple):
    old: list[Part]
    new: Part  # with no seqs yet, and with no files if they have all gone
    translated: Translated


class LogParts:
    """For one thread, except `close`."""

    def __init__(
        self, roots: list[Path], redactor: Redactor | None, selection: Selection, is_followed: bool
    ) -> None:
        self.stamps: dict[str, Stamp] = {}  # of the latest `scan`; each ends in `_is_growing`
        self._roots = roots
        self._redactor, self._selection, self._is_followed = redactor, selection, is_followed
        self._workers = LogWorkers(redactor, selection)
        self._by_file: dict[str, Part] = {}
        self._by_family: dict[str, Part] = {}
        self._last_time = lru_cache(_TIMES_REMEMBERED)(_last_time)

    @property
    def read(self) -> int:
        return len(self._by_file)

    def rest(self) -> None:
        self._workers.end_idle()

    def close(self) -> None:
        self._workers.close()

    def add(self, part: Part) -> None:
        """Note that the index holds this part."""
        self._by_file |= dict.fromkeys(part.files, part)
        self._by_family |= dict.fromkeys(part.families, part)

    def scan(self) -> None:
        stamps = {}
        for path in (path for root in self._roots for path in log_files(root)):
            with unless_gone(path):
                stamp = stamp_of(path)
                stamps[str(path)] = (*stamp, int(self._is_growing(str(path), stamp)))
        self.stamps = stamps

    def _is_growing(self, name: str, stamp: Stamp) -> bool:
        """Whether an agent seems to be at work in it. A copy of an old log is new too, so it must
        have changed since an earlier scan, or have a recent last line."""
        since = time.time() - _WORKING_SECONDS
        if not self._is_followed or stamp[1] / 1e9 < since:
            return False
        earlier = self.stamps.get(name, (*stamp, False))
        return (
            bool(earlier[-1]) or earlier[:-1] != stamp or self._last_time(name, stamp) > _iso(since)
        )

    def changed(self) -> list[str]:
        """The files that are new, different or gone."""
        held = {name: part.files[name] for name, part in self._by_file.items()}
        return list({name: None for name, _ in self.stamps.items() ^ held.items()})

    def newest(self, names: list[str], most_bytes: int) -> list[str]:
        """The files that were written to last, newest first, up to about this size."""
        gone = [name for name in names if name not in self.stamps]
        there = [(name, self.stamps[name]) for name in names if name in self.stamps]
        there.sort(key=lambda one: self._last_time(one[0], one[1][:-1]), reverse=True)
        for count, (_, stamp) in enumerate(there, 1):
            if (most_bytes := most_bytes - stamp[0]) <= 0:
                return gone + [name for name, _ in there[:count]]
        return gone + [name for name, _ in there]

    def replacements(self, names: list[str], is_in_order: bool) -> Iterator[Replacement]:
        """Unless `names` is in order, the logs that began first come first. Raises InputError."""
        starts = {name: _start_of(name) for name in names}
        families: dict[str, set[str]] = {}
        for name in names if is_in_order else sorted(names, key=lambda one: (starts[one], one)):
            family = starts[name].family
            known = self._by_family.get(family)
            families.setdefault(family, set(known.files if known else ())).add(name)
        groups = list(families.values())
        while groups:
            entangled = []
            for some in _gathered(self._translated(self._joined(groups))):
                holders = self._holders({key for _, one in some for key in array("Q", one.keys)})
                for group, translated in some:
                    keys = array("Q", translated.keys)
                    if others := {holders[key] for key in keys if key in holders} - group:
                        entangled.append(group | others)
                        continue
                    holders |= dict.fromkeys(keys, min(group))
                    own = {starts[name].family for name in group if name in starts}
                    yield self._replaced(group, own, translated)
            groups = entangled

    def _holders(self, keys: set[int]) -> dict[int, str]:
        """A file of the part that has each of these keys. A map of all keys would be too large."""
        return {
            key: min(part.files)
            for part in set(self._by_file.values())
            for key in keys.intersection(array("Q", part.keys))
        }

    def _joined(self, groups: list[set[str]]) -> list[set[str]]:
        """Add the files that were read with theirs before, and join the groups that overlap."""
        group_of: dict[str, set[str]] = {}
        for given in groups:
            group = given.union(*(part.files for part in self._parts_of(given)))
            group = group.union(*{id(one): one for n in group if (one := group_of.get(n))}.values())
            group_of |= dict.fromkeys(group, group)
        return list({id(group): group for group in group_of.values()}.values())

    def _parts_of(self, names: Iterable[str]) -> list[Part]:
        return list({self._by_file[name] for name in names if name in self._by_file})

    def _translated(self, groups: list[set[str]]) -> Iterator[_Result]:
        def paths(group: set[str]) -> list[Path]:
            return [Path(name) for name in sorted(group) if name in self.stamps]

        def growing(group: set[str]) -> list[Path]:
            return [path for path in paths(group) if self.stamps[str(path)][-1]]

        size = sum(self.stamps[name][0] for group in groups for name in group & self.stamps.keys())
        if size < _WORTH_WORKERS:
            for group in groups:
                settings = self._redactor, self._selection, growing(group)
                yield group, translate(paths(group), *settings)
            return
        coming: deque[tuple[set[str], Future[Translated]]] = deque()
        for place, group in enumerate(groups, 1):
            coming.append((group, self._workers.submit(paths(group), growing(group))))
            while coming and (place == len(groups) or self._is_enough(coming)):
                done, future = coming.popleft()
                yield done, future.result()

    def _is_enough(self, coming: Sequence[tuple[set[str], object]]) -> bool:
        """The workers must be busy while a segment is loaded, and their results take memory."""
        ahead = sum(self.stamps.get(name, (0,))[0] for group, _ in coming for name in group)
        return len(coming) > self._workers.count and (ahead > _AHEAD_BYTES or len(coming) > 200)

    def _replaced(self, group: set[str], families: set[str], translated: Translated) -> Replacement:
        old = self._parts_of(group)
        for part in old:
            families.update(part.families)
            for name in part.files:
                del self._by_file[name]
            for family in part.families:
                self._by_family.pop(family, None)
        files = {name: self.stamps[name] for name in sorted(group) if name in self.stamps}
        new = Part(files, [], translated.skipped, sorted(families), translated.keys)
        if files:
            self.add(new)
        return Replacement(old, new, translated)


def _gathered(results: Iterable[_Result]) -> Iterator[list[_Result]]:
    some, size = [], 0
    for result in results:
        some.append(result)
        if (size := size + len(result[1].lines)) >= _GATHERED_BYTES:
            yield some
            some, size = [], 0
    if some:
        yield some


def _start_of(name: str) -> LogStart:
    with unless_gone(path := Path(name)):
        if start := about_log(path):
            return start
    return LogStart("", name)


def _last_time(name: str, stamp: Stamp) -> bytes:
    """The time of the file's last line, or else its mtime, which a copy would have changed."""
    with suppress(OSError, IndexError), Path(name).open("rb", buffering=0) as file:
        file.seek(max(stamp[0] - _TAIL_BYTES, 0))
        return bytes(_TIMES(file.read(_TAIL_BYTES))[-1])
    return _iso(stamp[1] / 1e9)


def _iso(seconds: float) -> bytes:
    return datetime.fromtimestamp(seconds, UTC).isoformat().encode()
