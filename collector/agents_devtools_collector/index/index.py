"""A set of events and the views on it."""

import threading
from collections.abc import Callable, Iterator, Sequence, Set
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import pairwise
from math import inf
from pathlib import Path
from zlib import crc32

import duckdb

from agents_devtools_collector.analysis.context.reader import Reader
from agents_devtools_collector.analysis.estimates import Estimator
from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.index.background import Background
from agents_devtools_collector.index.diagnosis import Diagnosis, needs_rules
from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.judging import tables_read
from agents_devtools_collector.index.loader import Loader
from agents_devtools_collector.index.long_events import abridged
from agents_devtools_collector.index.materialized import MaterializedViews
from agents_devtools_collector.index.stages import Stages
from agents_devtools_collector.index.writer import Writer
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.catalog import View, tables_in, views_behind
from agents_devtools_collector.store.abridging import MARK
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.excerpts import Excerpts
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.segments import halves, last_seq_in
from agents_devtools_protocol import limits

_FLOOD_BYTES = 4 * limits.MIB
_MANY_DELTA_BYTES = 16 * limits.MIB  # past this, the texts joined from deltas are abridged
_SAMPLE_BYTES = 64 * 1024


class _Flooded(Exception):
    pass


def _give_up(cause: str) -> None:
    raise InputError(f"Cannot index the events: {cause}.")


class Index:
    """Safe across threads: every write is a job of one writer, and every read has a snapshot."""

    def __init__(
        self,
        engine: Engine,
        notify: Callable[[], None] = lambda: None,
        expander: Expander | None = None,
        file: Path | None = None,
        stages: Stages | None = None,
    ) -> None:
        """`notify` is called, on another thread, after each refresh in the `background`."""
        self.engine = engine
        self.expander = expander or Expander(BlobStore())
        self.blobs = self.expander.blobs
        self._blob_bytes = self.blobs.added_bytes
        self._excerpts = Excerpts(self.expander)
        self._abridger = self.expander.abridger
        self._reader = Reader(self.expander, engine.prices)
        self._estimator = Estimator(self.expander, engine.prices)
        self._has_calls = self._reads_calls = False
        self.background = Background(lambda views: self._refresh(views).result(), notify)
        self.events = 0
        self.origin: str | None = None  # tells this data from other data with the same seqs
        self.starts_after = 0  # the seq up to which events have been discarded
        self.last_seq = 0
        self.unloadable = 0
        self.rewrites = 0  # how often events have been replaced
        self.size = 0
        self._notify = notify
        self._stages = stages or Stages()
        self._delta_bytes = 0
        self._halved_at = 0  # the seq after which a newer index has taken over
        self._gives_way_at = inf  # the `size` at which `refresh_all` gives up
        self._holders = 1
        self._counting = threading.Lock()
        self._diagnosis = Diagnosis(engine, lambda tables, seq: self._snapshot(tables, None, seq))
        self._past_diagnosis = Diagnosis(engine, self._snapshot, is_of_the_past=True)
        self._past: MaterializedViews | None = None  # for pause and time travel
        self._writer = Writer()
        self._writer.submit(self._open, file).result()

    def _open(self, file: Path | None) -> None:
        is_new = not (file and file.exists())
        self._database = database = self.engine.attach(self._excerpts, self._reader, file)
        self._table = f"{database}._events"
        self._loader = Loader(self.engine, database, is_new)
        self._present = self._views_in(database)
        if is_new:
            # The views of plain events are made now, so that reading them never waits.
            public = catalog.public_views()
            self._present.create([view for view in public if tables_in(view.sql) <= {"_events"}])

    def _views_in(self, database: str) -> MaterializedViews:
        return MaterializedViews(
            self.engine,
            database,
            self._database,
            self._stages.view_ends,
            self._between_steps,
            self._reader.link,
            self._estimator.fill_in,
        )

    def retain(self) -> bool:
        """Keep the index open until a matching `close`. False if it has closed already."""
        with self._counting:
            self._holders += self._holders > 0
            return self._holders > 0

    def close(self) -> None:
        """The last holder's call frees the data. It does not wait for that."""
        with self._counting:
            self._holders -= 1
            if not self._holders:
                self._writer.submit(self._detach)
                self._writer.shutdown(wait=False)

    def _detach(self) -> None:
        self._loader.close()
        self._diagnosis.close()
        self._past_diagnosis.close()
        for views in filter(None, (self._past, self._present)):
            self.engine.detach(views.database)
        if self._halved_at:
            self._abridger.store.discard_until(self._halved_at)

    def load(
        self,
        lines: bytes,
        has_unknown_fields: bool = False,
        wait_for_room: Callable[[str], None] = _give_up,
        replaces: Sequence[tuple[int, int]] = (),
    ) -> None:
        """Add whole log lines. A line that DuckDB refuses is counted, and the others are loaded.

        When memory or disk runs out, `wait_for_room` gets the cause; if it returns, we try again.
        The events in the ranges of `replaces` are taken out. That uses the seq after `last_seq`.
        """
        waiting, ranges = [lines], list(replaces)
        while waiting:
            segment = waiting.pop()
            try:
                self._writer.submit_urgent(
                    partial(self._replace, ranges, segment, has_unknown_fields)
                ).result()
            except (duckdb.InterruptException, duckdb.ConnectionException):
                raise
            except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
                wait_for_room(self.engine.explain(error))
                waiting.append(segment)
            except duckdb.Error:
                if ranges:
                    raise
                if len(parts := halves(segment)) > 1:
                    waiting += reversed(parts)
                else:
                    self.unloadable += 1
                    self.last_seq = last_seq_in(segment)

    def _replace(self, ranges: list[tuple[int, int]], lines: bytes, has_unknown: bool) -> None:
        """Empties `ranges`, so that they are not removed again if the lines have to be retried."""
        if ranges:
            self.events -= self._loader.remove(ranges, self.last_seq + 1)
            self.last_seq, self.rewrites = self.last_seq + 1, self.rewrites + 1
            self._reader.forget(ranges)
            ranges.clear()
            if self._past:  # the past has changed too
                self._past.forget()
            self._past_diagnosis.is_outdated = True
        if lines:
            self._insert(lines, has_unknown)

    def _insert(self, lines: bytes, has_unknown_fields: bool) -> None:
        short = abridged(lines, self._abridger)
        self._delta_bytes += len(lines) * (b'"span:delta"' in short[:_SAMPLE_BYTES])
        has_marks = b"~" in short and MARK.encode() in short  # one byte is found much faster
        if self.blobs.added_bytes or has_marks or self._delta_bytes > _MANY_DELTA_BYTES:
            self.engine.enable(self.engine.blob_function)
        self.origin = self.origin or format(crc32(lines[:200].partition(b"\n")[0]), "08x")
        self._has_calls = self._has_calls or b'"llm"' in lines
        if self._has_calls and self._reads_calls:
            self.engine.enable(self.engine.context_function)
        blob_bytes = self.blobs.added_bytes - self._blob_bytes
        events = self._loader.insert(short, has_unknown_fields, self.last_seq)
        self.events += events
        self.size += len(lines) + blob_bytes
        self._blob_bytes += blob_bytes
        self.last_seq = last_seq_in(lines)
        if self._stages.add(lines, events, blob_bytes, self.last_seq, self.size):
            self._abridger.store.begin_generation(self.last_seq + 1)
        self._stages.add_for_views(short, events, self.last_seq)

    def newer_half(self) -> "Index":
        """A new index of about the newer half of these bytes. Call it between two loads."""
        newer = [end for end in self._stages.ends.items() if end[1] >= self.size // 2]
        after, gone = newer[0] if newer[1:] else (self.last_seq - self.events // 2, self.size // 2)
        stages = Stages(
            {seq: size - gone for seq, size in newer[1:]},
            [seq for seq in self._stages.view_ends if seq > after],
        )
        half = Index(self.engine, self._notify, self.expander, stages=stages)
        # Copy in stages, since a scan holds two thousand values in memory, however large.
        for low, high in pairwise([after, *stages.ends, self.last_seq]):
            half.events += half._writer.submit(half._loader.copy, self._table, low, high).result()
        half.starts_after, half._has_calls = after, self._has_calls
        half.origin, half._delta_bytes, self._halved_at = self.origin, self._delta_bytes, after
        half.size = self.size - gone
        half.last_seq, half.unloadable = self.last_seq, self.unloadable
        return half

    def stage_end(self, after: int) -> int:
        """The last seq of the stage that holds the first event after `after`."""
        return min([self.last_seq, *(end for end in list(self._stages.ends) if end > after)])

    def refresh_all(self) -> Future[None]:
        """Start to refresh the views, so that the next reader need not wait. Nobody waits for this,
        so it stops if many events arrive, and it skips the views that read every model call."""

        def refresh() -> None:
            quick = {
                name
                for name in catalog.views()
                if not any("@context" in one.directives for one in views_behind({name}))
            }
            self._gives_way_at = self.size + _FLOOD_BYTES
            try:
                with suppress(_Flooded):
                    self._present.refresh(self._views_to_run(quick), self.last_seq)
            finally:
                self._gives_way_at = inf

        return self._writer.submit(refresh)

    def preparations(self, tables: Set[str]) -> list[Callable[[], object]]:
        """The slow steps of a first read of `tables` and the findings, to be taken in advance.
        Views come last, since a view has to be planned again when it gets its first events."""

        def create(names: Set[str]) -> None:
            self._writer.submit(self._present.create, views_behind(names)).result()

        return [
            self.engine.prices.preload,
            partial(self.engine.enable, self.engine.context_function),
            lambda: create(tables),
            lambda: create(tables_read()),
        ]

    def catch_up(self, tables: Set[str]) -> None:
        """Refresh these views, and those that the page reads. A failure is left to a reader."""
        with suppress(duckdb.Error):
            self._refresh(tables | self.background.watch(set())).result()

    def _between_steps(self) -> None:
        self._writer.run_urgent()
        if self.size > self._gives_way_at:
            raise _Flooded

    def _refresh(self, tables: Set[str]) -> Future[None]:
        return self._writer.submit(
            lambda: self._present.refresh(self._views_to_run(tables), self.last_seq)
        )

    def _views_to_run(self, tables: Set[str]) -> list[View]:
        """The function that reads calls is slow to set up, so that waits until it is needed."""
        views = views_behind(tables)
        if any("@context" in view.directives for view in views):
            self._reads_calls = True
            if self._has_calls:
                self.engine.enable(self.engine.context_function)
        return views

    @contextmanager
    def snapshot(self, tables: Set[str], at: int | None = None) -> Iterator[Cursor]:
        """A read-only cursor on which `tables` are up to date, or as they were at the seq `at`."""
        findings = {}
        if views := needs_rules(views_behind(tables)):
            diagnosis = self._diagnosis if at is None else self._past_diagnosis
            findings = diagnosis.findings(views, lambda: self._reached(at))
        with self._snapshot(tables, at, self.last_seq) as cursor:
            for view, rows in findings.items():
                cursor.execute(f"set variable {view} = $1", [rows])
            yield cursor

    def stale_snapshot(self, tables: Set[str], least_seq: int) -> AbstractContextManager[Cursor]:
        """Like `snapshot`, but views that were up to date a moment ago are read as they stand, if
        they know the event `least_seq`. They are then refreshed in the background."""
        views = views_behind(tables)
        if needs_rules(views) or not any(view.key for view in views):
            return self.snapshot(tables)
        watched, seq = self.background.watch(tables), self._present.seq_of(views)
        is_stale = seq != self.last_seq and self._present.age_of(views) > limits.STALE_SECONDS
        if seq is None or seq < least_seq or is_stale:
            self._refresh(watched).result()
        elif seq < self.last_seq:
            self.background.ask()
        return self._snapshot(tables, None, least_seq)

    @contextmanager
    def excerpt(self, view: View, after: int, until: int, condition: str) -> Iterator[Cursor]:
        """A cursor with its own part of a view, as `MaterializedViews.excerpt` makes it."""
        with self.engine.cursor(self._present.database) as cursor:
            self._present.excerpt(cursor, view, after, until, condition)
            yield cursor

    def _reached(self, at: int | None) -> int:
        return self.last_seq if at is None else min(at, self.last_seq)

    @contextmanager
    def _snapshot(self, tables: Set[str], at: int | None, least_seq: int = 0) -> Iterator[Cursor]:
        views = self._views_to_run(tables)
        # To list the views, or to suggest one for a misspelt name, DuckDB needs them all to exist.
        is_known = tables <= catalog.views().keys() | {"_events"}
        others = [] if is_known else views_behind(catalog.views())
        with self.engine.cursor() as cursor:

            def refresh_and_begin() -> None:
                target = self._present if at is None else self._travel(views, self._reached(at))
                target.create(others)
                # Readers who asked together share one refresh, though events keep arriving.
                if at is not None or not target.begin_reading(cursor, views, least_seq):
                    target.refresh(views, self._reached(at))
                    target.begin_reading(cursor, views, 0)

            needs_writer = at is not None or others
            if needs_writer or not self._present.begin_reading(cursor, views, least_seq):
                self._writer.submit(refresh_and_begin).result()
            yield cursor

    def _travel(self, views: list[View], seq: int) -> MaterializedViews:
        """A second database, in which `_events` ends at `seq`."""
        self._past = self._past or self._views_in(self.engine.attach(self._excerpts, self._reader))
        with self.engine.cursor(self._past.database) as cursor:
            cursor.execute(
                f"create or replace view _events as from {self._table} where seq <= {seq:d}"
            )
            cursor.execute(catalog.sql_file("macros/filter.sql"))
        self._past.copy_if_nearer(views, seq, self._present)
        return self._past
