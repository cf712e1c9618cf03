"""A set of events and the views on it."""

import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import pairwise

import duckdb

from agents_devtools_collector.index.background import Background
from agents_devtools_collector.index.diagnosis import Diagnosis
from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.loader import Loader
from agents_devtools_collector.index.materialized import KeptViews
from agents_devtools_collector.recording.chunks import halves
from agents_devtools_collector.sql import catalog
from agents_devtools_protocol import limits

# A view holds several copies of a large value as it works, and few of a small event.
_STAGE_BYTES = 48 * limits.MIB
_LARGE_EVENT_BYTES, _LARGE_EVENT_WEIGHT = 2_000, 8
_RETRY_SECONDS = 0.2


class Index:
    """One thread loads; any may read. Kept views catch up when something reads them."""

    def __init__(self, engine: Engine, announce: Callable[[], None] = lambda: None) -> None:
        """`announce` is called, on another thread, after each round of the `background`."""
        self.background = Background(self._refresh, announce)
        self._announce = announce
        self.events = 0
        self.starts_after = 0  # the seq up to which events have been discarded
        self.last_seq = 0
        self.unloadable = 0
        self.size = 0
        self._milestones: list[int] = []
        self._sizes_at_milestones: list[int] = []
        self._stage_weight = 0
        self._engine = engine
        self._database = engine.attach()
        self._kept = KeptViews(f"{self._database}._events", engine.prices, self._milestones)
        self._past: _Past | None = None
        self._past_lock = threading.Lock()
        self._loading = engine.connect(self._database)
        with engine.using(self._loading) as cursor:
            cursor.execute(catalog.sql_file("macros/messages.sql"))
            self._loader = Loader(cursor, engine.folder / self._database)
            cursor.execute(catalog.sql_file("macros/filter.sql"))
            self._diagnosis = Diagnosis(engine, self._database, self._kept, cursor)
            # Made now, so that reading them never waits for a long refresh of the others.
            self._kept.refresh(cursor, catalog.views_behind("events losses"), lambda: 0)

    def load(self, lines: bytes) -> None:
        """Add whole log lines. One that DuckDB cannot take is counted, and costs only itself."""
        try:
            events = self._insert(lines)
        except (duckdb.InterruptException, duckdb.ConnectionException):
            raise
        except duckdb.Error:
            if len(pieces := halves(lines)) > 1:
                for piece in pieces:
                    self.load(piece)
            else:
                self.unloadable += 1
                self.last_seq = _seq_of_last(lines)
            return
        self.events += events
        self.size += len(lines)
        self.last_seq = _seq_of_last(lines)
        if lines.find(b'"inputTokens"', 0, limits.MIB) >= 0:
            self._engine.prices.expect_use()
        are_large = len(lines) > events * _LARGE_EVENT_BYTES
        self._stage_weight += len(lines) * (_LARGE_EVENT_WEIGHT if are_large else 1)
        if self._stage_weight >= _STAGE_BYTES:
            self._stage_weight = 0
            self._milestones.append(self.last_seq)
            self._sizes_at_milestones.append(self.size)

    def _insert(self, lines: bytes) -> int:
        while True:
            try:
                with self._engine.using(self._loading):
                    return self._loader.insert(lines)
            except (duckdb.OutOfMemoryException, duckdb.IOException):
                time.sleep(_RETRY_SECONDS)  # a query has the memory, or the disk is full, for now

    def newer_half(self) -> "Index":
        """A new index of about the newer half of these bytes. Call it on the loading thread."""
        half = Index(self._engine, self._announce)
        middle = bisect_left(self._sizes_at_milestones, self.size // 2)
        after, gone = self.last_seq - self.events // 2, self.size // 2
        if middle + 1 < len(self._milestones):
            after, gone = self._milestones[middle], self._sizes_at_milestones[middle]
            half._milestones += self._milestones[middle + 1 :]
            half._sizes_at_milestones += [n - gone for n in self._sizes_at_milestones[middle + 1 :]]
        with self._engine.using(half._loading) as cursor:
            # In stages too, since a scan holds two thousand values at a time.
            for low, high in pairwise([after, *half._milestones, self.last_seq]):
                part = f"from {self._database}._events where seq > {low:d} and seq <= {high:d}"
                half.events += cursor.execute(f"insert into _events {part}").fetchall()[0][0]
        half.starts_after = after
        half.size = self.size - gone
        half.last_seq, half.unloadable = self.last_seq, self.unloadable
        return half

    def stage_end(self, after: int) -> int:
        """Up to which seq the events after this one are a bounded amount of data."""
        last_seq = self.last_seq
        place = bisect_right(self._milestones, after)
        return min([*self._milestones[place : place + 1], last_seq])

    def catch_up(self) -> None:
        """Refresh every kept view now, so that the next reader need not."""
        self._refresh(list(catalog.views().values()))

    def _refresh(self, views: list[catalog.View]) -> None:
        with self._engine.cursor(self._database) as cursor:
            self._kept.refresh(cursor, views, lambda: self.last_seq)

    def glancing(self, sql: str, must_know: int) -> AbstractContextManager[Cursor]:
        """Like `reading`, but views that were up to date a moment ago are read as they stand, and
        the background refreshes them. They know at least the event with the seq `must_know`."""
        named = catalog.views_behind(sql)
        if not any(view.per for view in named) or _needs_rules(named):
            return self.reading(sql)
        watched = self.background.watch(named)
        if (seq := self._kept.recent_seq(named)) is None or seq < must_know:
            self._refresh(watched)
        elif seq < self.last_seq:
            self.background.ask()
        return self._engine.cursor(self._database)

    @contextmanager
    def reading(
        self, sql: str, at: int | None = None, *, every_view: bool = False
    ) -> Iterator[Cursor]:
        """A cursor on which the views in `sql` are up to date, or as they were at the seq `at`.

        With `every_view` the others exist too, but the rules run only if `sql` names `findings`.
        """
        named = catalog.views_behind(sql)
        wanted = list(catalog.views().values()) if every_view else named
        needs_rules = _needs_rules(named)
        if at is None:
            if needs_rules:
                self._diagnosis.refresh(lambda: self.last_seq)
            with self._engine.cursor(self._database) as cursor:
                self._kept.refresh(cursor, wanted, lambda: self.last_seq)
                yield cursor
            return
        with self._past_lock:
            self._past = self._past or _Past(self._engine, self._database, self._kept)
            with self._engine.cursor(self._past.database) as cursor:
                seq = min(at, self.last_seq)
                if needs_rules:
                    self._past.move(cursor, list(catalog.views().values()), seq)
                    self._past.diagnosis.refresh(lambda: seq)
                self._past.move(cursor, wanted, seq)
                yield cursor

    @contextmanager
    def reading_usage(self, after: int, until: int) -> Iterator[Cursor]:
        """A cursor on which `_native_spans` holds only the spans of a range that report usage."""
        with self._engine.cursor(self._database) as cursor:
            self._kept.make_priced_spans(cursor, after, until)
            yield cursor

    def close(self) -> None:
        with self._past_lock:
            if self._past:
                self._engine.detach(self._past.database)
        self._loading.close()
        self._engine.detach(self._database)


class _Past:
    """The same views over an index's first events, for pause and time travel."""

    def __init__(self, engine: Engine, present: str, kept: KeptViews) -> None:
        self.database = engine.attach()
        self._present = present
        self._present_kept = kept
        self._kept = KeptViews(f"{present}._events", engine.prices, kept.milestones)
        with engine.cursor(self.database) as cursor:
            cursor.execute(catalog.sql_file("macros/messages.sql"))
            self._show(cursor, 0)
            cursor.execute(catalog.sql_file("macros/filter.sql"))
            self.diagnosis = Diagnosis(engine, self.database, self._kept, cursor)

    def move(self, cursor: Cursor, wanted: list[catalog.View], seq: int) -> None:
        if seq != self._seq:
            self._show(cursor, seq)
        self._kept.copy_if_nearer(cursor, wanted, seq, self._present_kept, self._present)
        self._kept.refresh(cursor, wanted, lambda: seq)

    def _show(self, cursor: Cursor, seq: int) -> None:
        cursor.execute(
            f"create or replace view _events as from {self._present}._events where seq <= {seq:d}"
        )
        self._seq = seq


def _needs_rules(views: list[catalog.View]) -> bool:
    return any(view.name == "findings" for view in views)


def _seq_of_last(lines: bytes) -> int:
    start = lines.index(b'"seq":', lines.rfind(b"\n", 0, -1) + 1) + len(b'"seq":')
    return int(lines[start : lines.index(b",", start)])
