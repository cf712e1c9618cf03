"""Keep the costly views in tables, re-running their SELECT only for the keys that changed."""

import threading
from collections import defaultdict
from collections.abc import Callable

from agents_devtools_collector.store.catalog import View, sql_file, views
from agents_devtools_collector.store.engine import Cursor


def create_views(cursor: Cursor) -> None:
    cursor.execute(sql_file("filter.sql"))
    for view in views().values():
        if view.per is None:
            cursor.execute(f"create view {view.name} as {view.sql}")
            continue
        cursor.execute(f"create table {view.table} as {_select(view, '_events', 'false')} limit 0")
        if view.is_public:
            cursor.execute(f"create view {view.name} as select * exclude (_key) from {view.table}")


class KeptViews:
    """Knows up to which seq each table of one database is true. Safe across threads."""

    def __init__(self, events_table: str) -> None:
        self._events = events_table
        self._seqs: defaultdict[str, int] = defaultdict(int)
        self._lock = threading.Lock()

    def refresh(self, cursor: Cursor, wanted: list[View], target: Callable[[], int]) -> None:
        """Move the tables to the seq that `target` gives, forwards or back."""
        if not wanted:
            return
        with self._lock:
            seq = target()
            moves = {view.name: sorted((self._seqs[view.name], seq)) for view in wanted}
            types_between: dict[tuple[int, int], set[str]] = {}
            # One transaction, so that a reader never sees rows deleted and not yet replaced.
            cursor.begin()
            for view in wanted:
                low, high = moves[view.name]
                if (low, high) not in types_between:
                    types_between[low, high] = self._types(cursor, low, high)
                if view.reads & types_between[low, high]:
                    self._replace_touched(cursor, view, low, high, seq)
            cursor.commit()
            self._seqs.update(dict.fromkeys(moves, seq))

    def copy_if_nearer(
        self, cursor: Cursor, wanted: list[View], seq: int, other: "KeptViews", database: str
    ) -> None:
        """Start from another database's tables where that leaves much less to redo."""
        with other._lock:
            for view in wanted:
                theirs = other._seqs[view.name]
                if abs(theirs - seq) * 4 < abs(self._seqs[view.name] - seq):
                    cursor.execute(
                        f"create or replace table {view.table} as from {database}.{view.table}"
                    )
                    self._seqs[view.name] = theirs

    def _types(self, cursor: Cursor, low: int, high: int) -> set[str]:
        if low == high:
            return set()
        found = cursor.execute(f"select distinct type from {self._events} where {_in(low, high)}")
        return {row[0] for row in found.fetchall()}

    def _replace_touched(self, cursor: Cursor, view: View, low: int, high: int, seq: int) -> None:
        key = f"{view.per}_key"
        if low == 0:
            cursor.execute(f"delete from {view.table}")
            condition = f"{_in(0, seq)} and {key} is not null"
        else:
            touched = f"select {key} from {self._events} where {_in(low, high)} and {_reads(view)}"
            cursor.execute(f"delete from {view.table} where _key in ({touched})")
            # Most keys are young. Knowing where the oldest starts spares reading older payloads.
            oldest = f"select min(seq) from {self._events} where {key} in ({touched})"
            first = cursor.execute(oldest).fetchall()[0][0] or high
            condition = f"{_in(first - 1, seq)} and {key} in ({touched})"
        cursor.execute(f"insert into {view.table} {_select(view, self._events, condition)}")


def _in(low: int, high: int) -> str:
    return f"seq > {low:d} and seq <= {high:d}"


def _reads(view: View) -> str:
    return f"type in ({', '.join(map(repr, sorted(view.reads)))})"


def _select(view: View, events: str, condition: str) -> str:
    changed = f"select *, {view.per}_key as _key from {events} where {_reads(view)} and {condition}"
    return f"with changed as ({changed}) select * from ({view.sql})"
