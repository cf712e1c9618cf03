"""Adapt the public views to one statement: limit them to an instance, and bound their memory.

DuckDB works on two thousand rows at once, and would build as many whole histories. So a temporary
view of the same name gives this cursor the same rows in smaller batches.

That is not enough for `order by ... limit 5`, since DuckDB builds the values of every row before
it sorts. So a plain SELECT is rewritten to find the keys of its rows first, and then build those.
"""

import os
from collections.abc import Iterator, Set
from itertools import pairwise
from typing import NamedTuple

import duckdb
import orjson

from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.parse_tree import Node, table_references
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.catalog import View
from agents_devtools_protocol import limits

_BATCH_BYTES = max(20 // (os.cpu_count() or 1), 4) * limits.MIB
_SHOWN_BYTES = 3 * limits.MIB  # smaller, since DuckDB copies a result many more times
_BYTES_A_SECOND, _MOST_ADDED_SECONDS = 10 * limits.MIB, 270
_MOST_KEYS = 5_000
_NOT_ROW_BY_ROW = (b'"class":"WINDOW"', b'"function_name":"unnest"', b'"function_name":"unlist"')


class _Plan(NamedTuple):
    view: View
    keys: list[int]  # of the rows that are wanted, in order
    statement: str  # without the clauses that chose them
    only_shows: bool  # it returns the large values as they are, and computes nothing from them


class ShownViews:
    def __init__(
        self, engine: Engine, cursor: Cursor, tables: Set[str], instance: str | None = None
    ) -> None:
        self.engine = engine
        self._cursor = cursor
        self._database = ""
        self._condition = "true"
        self._builds_late = False
        self.added_seconds = 0  # to the time limit, for building large values
        views = [view for view in catalog.public_views() if view.name in tables]
        self._packed = [
            view
            for view in views
            if "@packed" in view.directives and engine.blob_function.is_enabled
        ]
        if self._packed:
            [(store,)] = cursor.execute("select _store()").fetchall()
            self._expander = engine.blob_function.owners[store].expander
        if instance is not None:
            cursor.execute("set variable instance = $1", [instance])
            self._condition = "instance = getvariable('instance')"
            for view in views:
                if "instance" in view.columns:
                    self._hide(view, ["true"])

    @property
    def has_large_rows(self) -> bool:
        return bool(self._packed)

    def statements(self, sql: str, most_rows: int) -> Iterator[str]:
        """Statements that together give the rows of `sql`. Run each before taking the next."""
        is_large = self._builds_values(sql) and self.in_batches()
        if not is_large or (plan := self._by_keys(sql, most_rows)) is None:
            yield sql
            return
        key = plan.view.directives["@packed"][0]
        for batch, size in self._batches_of(plan.view, plan.keys):
            among = f"{key} in ({','.join(map(str, batch))})"
            self._hide(plan.view, [f"{key} between {min(batch)} and {max(batch)} and {among}"])
            # DuckDB would copy a huge value six times to return it, so `finished` builds it.
            self._builds_late = plan.only_shows and size >= _SHOWN_BYTES
            self._cursor.execute("set variable leaves_references = $1", [self._builds_late or None])
            yield plan.statement

    def finished(self, row: bytes) -> bytes:
        """Build any values that the present statement left as references in this JSON row."""
        return self._expander.shown(row) if self._builds_late else row

    def in_batches(self) -> bool:
        """Show the views as unions of ranges of their rows. False if they are small anyway."""
        ranges = {view.name: self.ranges(view) for view in self._packed}
        for view in self._packed:
            self._hide(view, ranges[view.name])
        batches = sum(len(conditions) - 1 for conditions in ranges.values())
        self.added_seconds = min(batches * _BATCH_BYTES // _BYTES_A_SECOND, _MOST_ADDED_SECONDS)
        return any(len(conditions) > 1 for conditions in ranges.values())

    def ranges(self, view: View) -> list[str]:
        """Conditions that divide the view's rows into batches, in order."""
        if view not in self._packed:
            return ["true"]
        key, table = view.directives["@packed"]
        ends = self._cursor.execute(
            f"select max({key}), max(size) from ("
            f"select {key}, sum(packed_bytes) over (order by {key}) as size "
            f"from {table} where packed_bytes is not null) "
            f"group by size // {_BATCH_BYTES} order by 1"
        ).fetchall()
        if not ends or ends[-1][1] < _BATCH_BYTES:
            return ["true"]
        edges = [-1, *(end for end, _ in ends), 2**62]
        return [f"{key} > {low:d} and {key} <= {high:d}" for low, high in pairwise(edges)]

    def _builds_values(self, sql: str) -> bool:
        if not self._packed:
            return False
        planned = "select json_serialize_plan($1::varchar, optimize := true, skip_default := true)"
        [(plan,)] = self._cursor.execute(planned, [sql]).fetchall()
        return self.engine.blob_function.name in plan or plan.startswith('{"error":true')

    def _by_keys(self, sql: str, most_rows: int) -> _Plan | None:
        """For a plain SELECT from one view, so that only the rows that it gives are built."""
        if (view := self._only_view(tree := self._parsed(sql))) is None:
            return None
        node, key = tree["statements"][0]["node"], view.directives["@packed"][0]
        added = self._parsed(f"select {key} as _key")["statements"][0]["node"]["select_list"]
        choosing = self._written(tree, node | {"select_list": node["select_list"] + added})
        choosing = f"select _key from ({choosing}) limit {most_rows + 1:d}"
        try:  # on another cursor, since an error would end our transaction
            with self.engine.cursor(self._database) as other:
                other.execute("describe from query($1)", [choosing])
        except duckdb.BinderException:  # it aggregates
            return None
        self._hide(view, ["true"])
        if needs_values := self._builds_values(choosing):
            self.in_batches()
        keys = [key for (key,) in self._cursor.execute(choosing).fetchall()]
        order = [one for one in node["modifiers"] if one["type"] == "ORDER_MODIFIER"]
        if not order:  # DuckDB scans the batches in parallel, so the keys come in any order
            keys.sort()
        statement = self._written(tree, node | {"where_clause": None, "modifiers": order})
        are_bare = all(
            (one["class"] == "COLUMN_REF" and one["column_names"][-1].lower() in view.columns)
            or (one["class"] == "STAR" and not one.get("replace_list"))
            for one in node["select_list"]
        )
        return _Plan(view, keys, statement, are_bare and not (order and needs_values))

    def _only_view(self, tree: Node) -> View | None:
        node = {} if tree["error"] else tree["statements"][0]["node"]
        source = node.get("from_table") or {}
        views = {view.name: view for view in self._packed}
        named = [
            one for one in table_references(tree) if one.get("table_name", "").lower() in views
        ]
        is_plain = (
            node.get("type") == "SELECT_NODE"
            and named == [source]
            and len(source["qualified_name"]["path"]) == 1
            and node["aggregate_handling"] == "STANDARD_HANDLING"
            and not any(map(node.get, ("group_expressions", "having", "qualify", "sample")))
            and not any(map(source.get, ("sample", "column_name_alias")))
            and all(one["type"] != "DISTINCT_MODIFIER" for one in node["modifiers"])
            and not any(mark in orjson.dumps(node) for mark in _NOT_ROW_BY_ROW)
        )
        return views[source["table_name"].lower()] if is_plain else None

    def _parsed(self, sql: str) -> Node:
        [(text,)] = self._cursor.execute("select json_serialize_sql($1::varchar)", [sql]).fetchall()
        return dict(orjson.loads(text))

    def _written(self, tree: Node, node: Node) -> str:
        changed = orjson.dumps(tree | {"statements": [tree["statements"][0] | {"node": node}]})
        rows = self._cursor.execute("select json_deserialize_sql($1::json)", [changed.decode()])
        return str(rows.fetchall()[0][0])

    def _batches_of(self, view: View, keys: list[int]) -> Iterator[tuple[list[int], int]]:
        """Yield batches of keys with their sizes. A row over the limit gets a batch to itself."""
        key, table = view.directives["@packed"]
        wanted = f"{key} in (select unnest(from_json($1, '[\"bigint\"]')))"
        sizes = dict(
            self._cursor.execute(
                f"select {key}, packed_bytes from {table} where packed_bytes > 0 and {wanted}",
                [orjson.dumps(keys).decode()],
            ).fetchall()
        )
        start = size = 0
        for place, one in enumerate(keys):
            is_full = size + sizes.get(one, 0) >= _SHOWN_BYTES or place - start >= _MOST_KEYS
            if is_full and place > start:
                yield keys[start:place], size
                start, size = place, 0
            size += sizes.get(one, 0)
        if keys:
            yield keys[start:], size

    def _hide(self, view: View, conditions: list[str]) -> None:
        if not self._database:
            [(self._database,)] = self._cursor.execute("select current_database()").fetchall()
        source = f"from {self._database}.{view.name} where {self._condition} and "
        union = " union all ".join(source + condition for condition in conditions)
        self._cursor.execute(f"create or replace temp view {view.name} as {union}")
