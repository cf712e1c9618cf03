"""Run one statement of a user's SQL: read-only, and bounded in time, rows and bytes."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import duckdb
import orjson

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index.engine import Cursor
from agents_devtools_collector.sources.repair import repair
from agents_devtools_collector.sql import catalog
from agents_devtools_protocol import limits

if TYPE_CHECKING:
    from agents_devtools_collector.index.index import Index

# Other table functions can change the whole instance, or run SQL that this check cannot see.
_TABLE_FUNCTIONS = frozenset(
    {
        "range", "generate_series", "unnest", "repeat", "json_each", "json_tree", "histogram",
        "duckdb_columns", "duckdb_views", "duckdb_tables", "duckdb_functions", "duckdb_types",
        "duckdb_keywords", "duckdb_settings", "duckdb_memory", "pragma_table_info",
    }
)  # fmt: skip
# to_json would round these to doubles.
_EXACT_NUMBERS = ("HUGEINT", "UHUGEINT", "BIGNUM", "DECIMAL")
_ONLY_SELECT = "Only one read-only statement can run here, such as SELECT, DESCRIBE or SUMMARIZE."
_ASKS_WHAT_THERE_IS = re.compile(r"\b(show|information_schema|duckdb_\w+|pragma\w*)\b", re.I)
_ROWS_PER_FETCH = 500


class Result(NamedTuple):
    """Each row is the text of a JSON array, so that no digit is lost on the way out."""

    columns: list[str]
    types: list[str]
    rows: list[str]
    truncated: bool

    def as_json(self) -> bytes:
        rows = orjson.Fragment(f"[{','.join(self.rows)}]")
        return orjson.dumps(self._asdict() | {"rows": rows})


def run_query(
    index: "Index",
    sql: str,
    *,
    at: int | None = None,
    instance: str | None = None,
    most_rows: int = limits.QUERY_ROWS,
    seconds: float = limits.QUERY_SECONDS,
) -> Result:
    """Raises QueryError, with DuckDB's own message where there is one."""
    # Views are made when they are first named, so one that asks what there is names them all.
    is_about_views = bool(_ASKS_WHAT_THERE_IS.search(sql)) or not catalog.views_behind(sql)
    with _explained(seconds), index.reading(sql, at, every_view=is_about_views) as cursor:
        if instance is not None:
            named = " ".join(catalog.views()) if is_about_views else sql
            _narrow(cursor, catalog.views_behind(named), instance)
        return run_on(cursor, sql, most_rows, seconds)


def run_on(cursor: Cursor, sql: str, most_rows: int, seconds: float) -> Result:
    """The same on a fresh cursor, whose views are ready. It is of no further use afterwards."""
    with _explained(seconds), _time_limit(cursor, seconds):
        cursor.execute("begin transaction read only")
        _check(cursor, sql)
        return _fetch(cursor, sql, most_rows)


@contextmanager
def _explained(seconds: float) -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise QueryError(f"The query was stopped at the time limit of {seconds:g} s.") from None
    except duckdb.OutOfMemoryException:
        megabytes = limits.INDEX_MEMORY_BYTES // limits.MIB
        raise QueryError(f"The query was stopped at the memory limit of {megabytes} MiB.") from None
    except duckdb.Error as error:
        # DuckDB quotes our wrapper, which would only mislead.
        raise QueryError(re.sub(r"\s*LINE 1: .*query\(.*", "", str(error), flags=re.S)) from None


@contextmanager
def _time_limit(cursor: Cursor, seconds: float) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        wait = seconds
        while not done.wait(wait):
            cursor.interrupt()
            wait = 0.05  # an interrupt between two statements is forgotten

    watcher = threading.Thread(target=watch, name="query limit", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _narrow(cursor: Cursor, views: list[catalog.View], instance: str) -> None:
    """For this cursor alone, hide each view behind one that shows only `instance`."""
    cursor.execute("set variable instance = $1", [instance])
    [(database,)] = cursor.execute("select current_database()").fetchall()
    for view in views:
        if "instance" in view.columns:
            cursor.execute(
                f"create temp view {view.name} as from {database}.{view.name} "
                "where instance = getvariable('instance')"
            )


def _check(cursor: Cursor, sql: str) -> None:
    statements = cursor.extract_statements(sql)
    if not statements:
        raise QueryError("The query is empty.")
    if len(statements) > 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise QueryError(_ONLY_SELECT)
    tree = cursor.execute("select json_serialize_sql($1::varchar)", [sql]).fetchall()[0][0]
    try:
        parsed = orjson.loads(tree)
    except orjson.JSONDecodeError:
        raise QueryError("The query is nested too deep.") from None
    if parsed["error"]:
        raise QueryError(_ONLY_SELECT)
    nodes = [parsed]
    while nodes:
        node = nodes.pop()
        if isinstance(node, list):
            nodes += node
        elif isinstance(node, dict):
            nodes += node.values()
            if node.get("type") == "TABLE_FUNCTION":
                name = node["function"]["function_name"].lower()
                if name not in _TABLE_FUNCTIONS:
                    raise QueryError(f"{name}() cannot be used here: queries only read the views.")


def _fetch(cursor: Cursor, sql: str, most_rows: int) -> Result:
    described = cursor.execute("describe from query($1)", [sql]).fetchall()
    columns, types = [row[0] for row in described], [row[1] for row in described]
    cells = ", ".join(_as_json(place, kind) for place, kind in enumerate(types, 1))
    cursor.execute(f"select concat_ws(',', {cells}) from query($1) limit {most_rows + 1:d}", [sql])
    rows: list[str] = []
    size = 0
    while fetched := cursor.fetchmany(_ROWS_PER_FETCH):
        for (row,) in fetched:
            size += len(row)
            if len(rows) == most_rows or size > limits.QUERY_BYTES:
                return Result(columns, types, rows, True)
            rows.append(strict(f"[{row}]"))
    return Result(columns, types, rows, False)


def _as_json(place: int, kind: str) -> str:
    is_exact = kind.startswith(_EXACT_NUMBERS) and not kind.endswith("]")
    value = f"#{place}" if is_exact else f"to_json(#{place})"
    return f"coalesce({value}::varchar, 'null')"


def strict(text: str) -> str:
    """DuckDB writes NaN and Infinity bare, which JSON does not allow."""
    return repair(text) if "NaN" in text or "Infinity" in text else text
