"""Run our rules on what has changed. docs/architecture.md explains the `@` directives.

All that is made here is temporary, and hides any table of the same name from this cursor alone.
"""

import json
from collections.abc import Iterable, Set
from functools import cache

from agents_devtools_collector.index.engine import Cursor
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.catalog import View, tables_in
from agents_devtools_collector.sql.rulebook import built_in_rules

_MOST_SPANS_COPIED = 20_000  # past this, a copy costs more than it spares


@cache
def _shared() -> dict[str, View]:
    files = catalog.sql_files("rules/shared/*.sql")
    return {name: catalog.parse(name, sql) for name, sql in files.items()}


def tables_read() -> set[str]:
    selects = [table.sql for table in _shared().values()] + [rule.sql for rule in built_in_rules()]
    return {name for sql in selects for name in tables_in(sql)} - _shared().keys()


def kept_tables() -> list[str]:
    """The shared tables that the next judging needs."""
    return [table.name for table in _shared().values() if "@kept" in table.directives]


def _scope(one: View) -> str | None:
    return one.directives.get("@per", [None])[0]


def _reads_views(one: View) -> bool:
    return not tables_in(one.sql).isdisjoint(catalog.views())


class Judging:
    """Adds occurrences to the table `_found`, and makes `_new{name}` for each kept table.

    Unless it is the first, it reads `_kept{name}` for the rows that those tables had before.
    """

    def __init__(self, cursor: Cursor, after: int | None) -> None:
        """`after` is the seq that was judged last."""
        self._cursor = cursor
        self._after = after
        self._made: set[str] = set()
        self._narrowed: list[str] = []

    def run(self, known_types: Set[str], new_types: Set[str]) -> dict[str, str | None]:
        """For each rule that ran, the table of the runs that it judged; None if it judged all."""
        rules = [catalog.parse(rule.name, rule.sql) for rule in built_in_rules()]
        due = [rule for rule in rules if not new_types.isdisjoint(rule.event_types or new_types)]
        types = "create temp table _types as select unnest($1::json::varchar[]) as type"
        self._cursor.execute(types, [json.dumps(list(known_types))])
        # These read all runs, so they are made before any table is narrowed.
        self._make(name for name, one in _shared().items() if not _scope(one) and _reads_views(one))
        judged: dict[str, str | None] = {}
        for scope in ("run", "thread", None):
            keys = self._narrow(scope)
            if scope == "run":
                is_judged = is_among("hash(run)", keys)
                self._cursor.execute(f"create temp macro _is_judged(run) as {is_judged}")
                self._keep(keys)
            for rule in (rule for rule in due if _scope(rule) == scope):
                self._apply(rule, keys)
                judged[rule.name] = keys
        return judged

    def _apply(self, rule: View, keys: str | None) -> None:
        if not self._can_have_rows(rule):
            return
        self._make(tables_in(rule.sql))
        self._cursor.execute(
            f"insert into _found by name select '{rule.name}' as rule, * "
            f"from ({rule.sql}) where {is_among('hash(run_id)', keys)}"
        )

    def _can_have_rows(self, one: View) -> bool:
        """On a few rows, planning a SELECT costs much more than running it."""
        if "@needs" not in one.directives:
            return True
        rows = "select 1 from " + " ".join(one.directives["@needs"])
        self._make(tables_in(rows))
        return bool(self._cursor.execute(f"select exists ({rows})").fetchall()[0][0])

    def _make(self, names: Iterable[str]) -> None:
        for name in sorted(_shared().keys() & names):
            if name not in self._made:
                table = _shared()[name]
                self._make(tables_in(table.sql))
                rows = table.sql if self._can_have_rows(table) else f"from ({table.sql}) limit 0"
                self._cursor.execute(f"create temp table {name} as {rows}")
                self._made.add(name)

    def _keep(self, keys: str | None) -> None:
        """Rules that add up runs read a kept table whole, with its new rows in their place."""
        self._make(kept_tables())
        for name in kept_tables():
            self._cursor.execute(f"alter table {name} rename to _new{name}")
            rows = f"from _new{name} where {is_among('_key', keys)}"
            if keys:
                rows += f" union all from _kept{name} anti join {keys} using (_key)"
            self._cursor.execute(f"create temp view {name} as {rows}")

    def _narrow(self, scope: str | None) -> str | None:
        """Hide the runs that need no judging, and return the table of the others' keys."""
        execute = self._cursor.execute
        while self._narrowed:
            execute(f"drop table temp.{self._narrowed.pop()}")
        if scope is None or self._after is None:
            return None
        keys = f"_touched_by_{scope}"
        execute(catalog.sql_file(f"touched_{scope}s.sql").replace("$after", str(self._after)))
        is_touched = is_among("run_key", keys)
        size = f"select count(*), coalesce(min(last_seq), 0) from _native_spans where {is_touched}"
        [(count, oldest)] = execute(size).fetchall()
        if count <= _MOST_SPANS_COPIED:
            # Most runs began recently, so a lower bound lets the scan skip old values.
            self._hide("_native_spans", f"last_seq >= {oldest:d} and {is_touched}")
            self._hide("_native_runs", is_among("_key", keys))
            self._hide("incidents", is_among("hash(run_id)", keys))
        return keys

    def _hide(self, name: str, unless: str) -> None:
        self._cursor.execute(f"create temp table {name} as from {name} where {unless}")
        self._narrowed.append(name)


def is_among(key: str, keys: str | None) -> str:
    return f"{key} in (from {keys})" if keys else "true"
