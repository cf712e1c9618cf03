"""Create each view when it is first read, and hold the rows of the costly ones in tables.

Such a materialized view is refreshed by running its SELECT again for the keys that changed. Its
table has a column `_key`, so it is always private.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import pairwise

from agents_devtools_collector.index.engine import MACROS_FIRST, Cursor, Engine
from agents_devtools_collector.sql.catalog import View, views, views_behind

_STEP_BYTES = 4 * 2**20  # each step has a fixed cost, so a view skips stages until it has this much


class MaterializedViews:
    """The views of one database. Only the writer may change them; any thread may read."""

    def __init__(
        self,
        engine: Engine,
        database: str,
        source: str,
        stage_ends: Iterable[int],
        between_steps: Callable[[], None],
        link: Callable[[Cursor], None],
        estimate: Callable[[Cursor, str], None],
    ) -> None:
        """`stage_ends` are the seqs that divide the events of the database `source` into stages."""
        self.database = database
        self._engine = engine
        self._events, self._changes = f"{source}._events", f"{source}._changes"
        self._stage_ends = stage_ends
        self._between_steps = between_steps
        self._link = link
        self._estimate = estimate
        self._seqs: dict[str, int] = {}  # for each view that exists, the last event that it knows
        self._refreshed_at: dict[str, float] = {}
        self._committing = threading.Lock()  # keeps `_seqs` in step with what a reader sees

    def seq_of(self, views: list[View]) -> int | None:
        """The seq at which all these views stand. None if one is missing, or if they differ."""
        if any(view.name not in self._seqs for view in views):
            return None
        seqs = {self._seqs[view.name] for view in views if view.key} or {2**53}
        return seqs.pop() if len(seqs) == 1 else None

    def seqs(self) -> dict[str, int]:
        """For each view that exists, the last event that it knows; 0 if it is not materialized."""
        with self._committing:
            return {name: seq * bool(views()[name].key) for name, seq in self._seqs.items()}

    def adopt(self, seqs: dict[str, int]) -> None:
        """Note the views that a restored database has. `seqs` is what `seqs()` gave at the save."""
        self._seqs.update(seqs)

    def forget(self) -> None:
        """Have every view made again when it is next read."""
        with self._committing:
            self._seqs.clear()

    def age_of(self, views: list[View]) -> float:
        """How many seconds ago they were last up to date."""
        times = (self._refreshed_at.get(view.name, float("-inf")) for view in views if view.key)
        return time.monotonic() - min(times)

    def begin_reading(self, cursor: Cursor, views: list[View], least_seq: int) -> bool:
        """Begin a read-only transaction, if the views stand at one seq of at least `least_seq`."""
        with self._committing:
            if (seq := self.seq_of(views)) is None or seq < least_seq:
                return False
            # DuckDB takes its snapshot of a database when a transaction first uses it.
            cursor.execute(f"begin transaction read only; {MACROS_FIRST}; use {self.database}")
            return True

    def create(self, views: list[View]) -> None:
        """Make those that are missing, with no rows."""
        self._move([view for view in views if view.name not in self._seqs], 0)

    def refresh(self, views: list[View], seq: int) -> None:
        """Move the views to `seq`, forwards or back. Each comes after those that it reads."""
        started = time.monotonic()
        materialized = [view for view in views if view.key]
        self._move([view for view in materialized if self._seqs.get(view.name, 0) > seq], seq)
        # Most of what a SELECT holds cannot spill to disk, so many events are taken in stages.
        staged = [view for view in materialized if "@long_lived" not in view.directives]
        unread: Counter[str] = Counter()
        for start, end in pairwise([0, *(end for end in self._stage_ends if end < seq)]):
            behind = [view for view in staged if self._seqs.get(view.name, 0) < end]
            sizes = self._bytes_by_type(start, end) if behind else {}
            for view in behind:
                unread[view.name] += sum(sizes.get(one, 0) for one in view.event_types or sizes)
            due = {name: size for name, size in unread.items() if size > _STEP_BYTES}
            unread.subtract(due)
            self._move([view for view in views_behind(due) if view in behind], end)
        self._move([view for view in materialized if self._seqs.get(view.name) != seq], seq)
        self.create(views)
        self._refreshed_at.update({view.name: started for view in views})

    def copy_if_nearer(self, views: list[View], seq: int, other: "MaterializedViews") -> None:
        """Copy each of `other`'s tables that stands much nearer to `seq` than ours does."""
        for view in (view for view in views if view.key and view.name in other._seqs):
            theirs = other._seqs[view.name]
            if abs(theirs - seq) * 4 < abs(self._seqs.get(view.name, 0) - seq):
                with self._engine.cursor(self.database) as cursor:
                    _create(cursor, view, f"from {other.database}.{view.name}")
                self._seqs[view.name] = theirs

    def excerpt(self, cursor: Cursor, view: View, low: int, high: int, condition: str) -> None:
        """For this cursor alone, make a view of only some keys: those that the events from `low`
        to `high` touch, and of which some event meets `condition`."""
        rows = self._touched(cursor, view, low, high, high)
        chosen = (
            f"{view.key} in (select {view.key} from {self._events} where {rows} and {condition})"
        )
        cursor.execute(f"create temp table {view.name} as {self._select(view, rows, chosen)}")
        self._fill_in(cursor, view)

    def _move(self, views: list[View], seq: int) -> None:
        if not views:
            return
        with self._engine.cursor(self.database) as cursor:
            types_between = cache(partial(self._types, cursor))
            # A transaction, so that no reader sees rows deleted and not yet replaced.
            cursor.execute(f"begin; {MACROS_FIRST}; use {self.database}")
            for view in views:
                self._between_steps()
                known = self._seqs.get(view.name)
                low, high = sorted((known or 0, seq))
                types = view.event_types
                is_untouched = bool(types) and types_between(low, high).isdisjoint(types)
                if is_untouched and known is not None:
                    continue
                if known:
                    rows = self._touched(cursor, view, low, high, seq)
                    cursor.execute(f"delete from {view.name} where _key in (from _touched)")
                    self._between_steps()
                    cursor.execute(f"insert into {view.name} {self._select(view, rows)}")
                else:
                    cursor.execute("set variable oldest_seq = 0")
                    # With a limit of 0, DuckDB only works out the columns.
                    rows = self._select(view, _between(0, seq)) + " limit 0" * is_untouched
                    _create(cursor, view, rows)
                if not is_untouched:
                    self._fill_in(cursor, view)
            with self._committing:
                cursor.commit()
                self._seqs.update({view.name: seq for view in views})

    def _fill_in(self, cursor: Cursor, view: View) -> None:
        if "@priced" in view.directives:
            self._engine.prices.fill_in(cursor, view.name)
            self._estimate(cursor, view.name)
        if "@linked" in view.directives:
            self._link(cursor)

    def _types(self, cursor: Cursor, low: int, high: int) -> set[str]:
        cursor.execute(f"select distinct type from {self._changes} where {_between(low, high)}")
        return {row[0] for row in cursor.fetchall()}

    def _bytes_by_type(self, low: int, high: int) -> dict[str, int]:
        size = "sum(strlen(type) + strlen(payload) + coalesce(packed_bytes, 0))"
        sizes = f"select type, {size} from {self._events} where {_between(low, high)} group by type"
        with self._engine.cursor() as cursor:
            return dict(cursor.execute(sizes).fetchall())

    def _touched(self, cursor: Cursor, view: View, low: int, high: int, seq: int) -> str:
        """Put a range's keys in `_touched`. Returns the condition for their events up to `seq`."""
        # The keys go in a table so that DuckDB's planner knows how few they are.
        cursor.execute(
            f"create or replace temp table _touched as select distinct {view.key} "
            f"from {self._changes} where {_between(low, high)} and {_is_read_by(view)}"
        )
        is_touched = f"{view.key} in (from _touched)"
        # Most keys began recently, so a lower bound on `seq` lets the scan skip old payloads.
        oldest = f"select coalesce(min(seq), {low + 1:d}) from {self._events} "
        oldest += f"where {_between(0, low)} and {is_touched}"
        is_long_lived = "@long_lived" in view.directives
        cursor.execute(f"set variable oldest_seq = ({0 if is_long_lived else oldest})")
        return f"seq between getvariable('oldest_seq') and {seq:d} and {is_touched}"

    def _select(self, view: View, *conditions: str) -> str:
        # Where `is_of_span` decides, most events are passed over without a look at their type.
        kinds = {one.startswith("span:") for one in view.event_types}
        quick = [f"is_of_span = {kinds.pop()}"] if len(kinds) == 1 else []
        wanted = " and ".join([*quick, "_key is not null", _is_read_by(view), *conditions])
        changed = f"select *, {view.key} as _key from {self._events} where {wanted}"
        return f"with changed as ({changed}) from ({view.sql})"


def _create(cursor: Cursor, view: View, rows: str) -> None:
    definition = f"table {view.name} as {rows}" if view.key else f"view {view.name} as {view.sql}"
    cursor.execute(f"create or replace {definition}")


def _between(low: int, high: int) -> str:
    return f"seq > {low:d} and seq <= {high:d}"


def _is_read_by(view: View) -> str:
    return f"is_among(type, {view.event_types})" if view.event_types else "true"
