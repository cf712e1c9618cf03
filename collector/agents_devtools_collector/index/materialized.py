"""Make each view when it is first read, and keep the costly ones in tables.

A kept view's SELECT is run again only for the keys that changed.
"""

import threading
import time
from collections.abc import Callable, Sequence

from agents_devtools_collector.index.engine import Cursor
from agents_devtools_collector.index.prices import Prices
from agents_devtools_collector.sql.catalog import View, views
from agents_devtools_protocol import limits

_REPORTS_USAGE = "(contains(payload, 'Tokens') or contains(payload, 'costUsd'))"


class KeptViews:
    """Knows up to which seq each view of one database is true. Safe across threads."""

    def __init__(self, events_table: str, prices: Prices, milestones: Sequence[int]) -> None:
        """`milestones` are rising seqs with a bounded amount of data between each two."""
        self.milestones = milestones
        self._events = events_table
        self._prices = prices
        self._seqs: dict[str, int] = {}
        self._moved_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def recent_seq(self, wanted: list[View]) -> int | None:
        """The seq at which the kept ones among these views stand, if that is one seq and they
        were up to date a moment ago."""
        kept = [view.name for view in wanted if view.per]
        seqs = {self._seqs.get(name) for name in kept}
        since = time.monotonic() - limits.PAGE_TRAILS_SECONDS
        is_recent = all(self._moved_at.get(name, since) > since for name in kept)
        is_made = all(view.name in self._seqs for view in wanted)
        return seqs.pop() if is_recent and is_made and len(seqs) == 1 else None

    def refresh(self, cursor: Cursor, wanted: list[View], target: Callable[[], int]) -> None:
        """Move the views to the seq that `target` gives, forwards or back."""
        if all(view.per is None and view.name in self._seqs for view in wanted):
            return
        asked = target()
        with self._lock:
            seq, started = target(), time.monotonic()
            # Reads that were asked together share one refresh, though events keep arriving.
            if all(asked <= self._seqs.get(view.name, -1) <= seq for view in wanted):
                return
            ahead = [view for view in wanted if self._seqs.get(view.name, 0) > seq]
            self._move(cursor, ahead, seq)
            # Most of what a SELECT holds cannot spill, so a long way is gone in stages.
            staged = [view for view in wanted if view.per and not view.is_lasting]
            for stage in (one for one in list(self.milestones) if one < seq):
                behind = [one for one in staged if self._seqs.get(one.name, 0) < stage]
                self._move(cursor, behind, stage)
            self._move(cursor, [one for one in wanted if self._seqs.get(one.name) != seq], seq)
            self._moved_at.update({view.name: started for view in wanted})

    def _move(self, cursor: Cursor, moving: list[View], seq: int) -> None:
        if not moving:
            return
        types_between: dict[tuple[int, int], set[str]] = {}
        # One transaction, so that a reader never sees rows deleted and not yet replaced.
        cursor.begin()
        for view in moving:
            if view.name not in self._seqs:
                cursor.execute("set variable oldest_seq = 0")
                self._create(cursor, view, _select(view, self._events, _in(0, seq)))
            elif view.per:
                low, high = sorted((self._seqs[view.name], seq))
                if (low, high) not in types_between:
                    types_between[low, high] = self._types(cursor, low, high)
                if view.reads and view.reads.isdisjoint(types_between[low, high]):
                    continue
                self._replace_touched(cursor, view, low, high, seq)
            if view.name == "_native_spans":
                self._prices.fill_in(cursor)
        cursor.commit()
        self._seqs.update({view.name: seq for view in moving})

    def copy_if_nearer(
        self, cursor: Cursor, wanted: list[View], seq: int, other: "KeptViews", database: str
    ) -> None:
        """Start from another database's tables where that leaves much less to redo."""
        for view in (one for one in wanted if one.per and one.name in other._seqs):
            with other._lock:
                theirs = other._seqs[view.name]
                if abs(theirs - seq) * 4 < abs(self._seqs.get(view.name, 0) - seq):
                    self._create(cursor, view, f"from {database}.{view.table}")
                    self._seqs[view.name] = theirs

    @staticmethod
    def _create(cursor: Cursor, view: View, rows: str) -> None:
        if view.per:
            cursor.execute(f"create or replace table {view.table} as {rows}")
        if view.per is None or view.is_public:
            shown = f"select * exclude (_key) from {view.table}" if view.per else view.sql
            cursor.execute(f"create or replace view {view.name} as {shown}")

    def _types(self, cursor: Cursor, low: int, high: int) -> set[str]:
        found = cursor.execute(f"select distinct type from {self._events} where {_in(low, high)}")
        return {row[0] for row in found.fetchall()}

    def make_priced_spans(self, cursor: Cursor, low: int, high: int) -> None:
        """For this cursor alone, make `_native_spans` of only the spans that a range touches and that
        report usage. They are a small share, and so is the work."""
        view = views()["_native_spans"]
        rows = self._touched(cursor, view, low, high, high)
        reporting = f"select subject_key from {self._events} where {rows} and {_REPORTS_USAGE}"
        select = _select(view, self._events, f"{rows} and subject_key in ({reporting})")
        cursor.execute(f"create temp table {view.table} as {select}")
        self._prices.fill_in(cursor)

    def _replace_touched(self, cursor: Cursor, view: View, low: int, high: int, seq: int) -> None:
        rows = self._touched(cursor, view, low, high, seq)
        cursor.execute(f"delete from {view.table} where _key in (from _touched)")
        cursor.execute(f"insert into {view.table} {_select(view, self._events, rows)}")

    def _touched(self, cursor: Cursor, view: View, low: int, high: int, seq: int) -> str:
        """Put a range's keys in `_touched`. Returns the condition for their events up to `seq`."""
        key = f"{view.per}_key"
        # In a table, so that DuckDB knows how few they are beside the rows that it compares.
        cursor.execute(
            f"create or replace temp table _touched as select distinct {key} from {self._events} "
            f"where {_in(low, high)} and {_reads(view)}"
        )
        is_touched = f"{key} in (from _touched)"
        # Most keys are young. Knowing where the oldest starts spares reading older payloads.
        oldest = f"select coalesce(min(seq), {low + 1:d}) from {self._events} "
        oldest += f"where {_in(0, low)} and {is_touched}"
        cursor.execute(f"set variable oldest_seq = ({0 if view.is_lasting else oldest})")
        return f"seq between getvariable('oldest_seq') and {seq:d} and {is_touched}"


def _in(low: int, high: int) -> str:
    return f"seq > {low:d} and seq <= {high:d}"


def _reads(view: View) -> str:
    return f"is_among(type, {sorted(view.reads)})" if view.reads else "true"


def _select(view: View, events: str, condition: str) -> str:
    keyed = f"select *, {view.per}_key as _key from {events} where _key is not null"
    return f"with changed as ({keyed} and {_reads(view)} and {condition}) from ({view.sql})"
