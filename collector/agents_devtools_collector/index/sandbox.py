"""Run one statement of a user's SQL: read-only, and bounded in time, rows and bytes."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import duckdb
import msgspec
import orjson

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.index.parse_tree import Node, parse, table_references
from agents_devtools_collector.index.shown_views import ShownViews
from agents_devtools_collector.sql.catalog import views
from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import lenient

# Other table functions can change the whole instance, or run SQL that this check cannot see.
_GENERATORS = {"range", "generate_series", "unnest", "repeat", "json_each", "json_tree"}
_CATALOG_FUNCTIONS = {
    "duckdb_columns", "duckdb_views", "duckdb_tables", "duckdb_functions", "duckdb_types",
    "duckdb_keywords", "duckdb_settings", "duckdb_memory", "pragma_table_info",
}  # fmt: skip
# to_json would round these to doubles.
_EXACT_NUMBERS = ("HUGEINT", "UHUGEINT", "BIGNUM", "DECIMAL")
_ONLY_SELECT = "Only one read-only statement can run here, such as SELECT, DESCRIBE or SUMMARIZE."
_HAS_PIVOT = re.compile(
    r"(?is)(?!\s*(create|insert|copy)\b)[^;]*\bpivot(_wider)?\b[^;]*[;\s]*"
).fullmatch
_OPEN_PIVOT = (
    "List the values of a PIVOT, as in: pivot spans on status in ('ok', 'error') using count(*). "
    "To find them itself, DuckDB would have to write."
)
_ROWS_PER_FETCH = 500


class Result(NamedTuple):
    """Each row is a JSON array in UTF-8, so that no digit is lost on the way out."""

    columns: list[str]
    types: list[str]
    rows: list[bytes]
    truncated: bool

    def as_json(self, more: dict[str, int] | None = None) -> bytes:
        rows = list(map(msgspec.Raw, self.rows))
        return msgspec.json.encode(self._asdict() | {"rows": rows} | (more or {}))


def check(engine: Engine, sql: str) -> set[str]:
    """The names that `sql` reads from. Raises QueryError unless it is one harmless SELECT."""
    with explained(engine), engine.cursor() as cursor:
        statements = cursor.extract_statements(sql)
        if not statements:
            raise QueryError("The query is empty.")
        if len(statements) > 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise QueryError(_OPEN_PIVOT if _HAS_PIVOT(sql) else _ONLY_SELECT)
        try:
            tree = parse(cursor, sql)
        except orjson.JSONDecodeError:
            raise QueryError("The query is nested too deep.") from None
    if tree["error"]:
        raise QueryError(_ONLY_SELECT)
    return {name.lower() for reference in table_references(tree) for name in _names(reference)}


def _names(reference: Node) -> list[str]:
    if "function" not in reference:
        return [reference["table_name"].strip('"')] if "table_name" in reference else []
    name = reference["function"]["function_name"].lower()
    if name == "histogram":  # its first argument names a table
        given = [one["expression"] for one in reference["function"].get("arguments", ())[:1]]
        return [one["column_names"][-1] for one in given if "column_names" in one] or [*views()]
    if name not in _GENERATORS and name not in _CATALOG_FUNCTIONS:
        raise QueryError(f"{name}() cannot be used here: queries only read the views.")
    return [name] if name in _CATALOG_FUNCTIONS else []


def fetch(cursor: Cursor, sql: str, most_rows: int, seconds: float, shown: ShownViews) -> Result:
    """Run what `check` has passed, in a read-only transaction. Raises QueryError."""
    with explained(shown.engine), _time_limit(cursor, seconds, shown):
        described = cursor.execute("describe from query($1)", [sql]).fetchall()
        columns, types = [row[0] for row in described], [row[1] for row in described]
        cells = ", ".join(_as_json(place, kind) for place, kind in enumerate(types, 1))
        rows: list[bytes] = []
        size = 0
        for statement in shown.statements(sql, most_rows):
            cursor.execute(
                f"select concat_ws(',', {cells}) from query($1) limit {most_rows + 1:d}",
                [statement],
            )
            while fetched := cursor.fetchmany(1 if shown.has_large_rows else _ROWS_PER_FETCH):
                for (packed,) in fetched:
                    row = shown.finished(packed.encode())
                    size += len(row)
                    if len(rows) == most_rows or size > limits.QUERY_BYTES:
                        return Result(columns, types, rows, True)
                    rows.append(strict(b"[%b]" % row))
        return Result(columns, types, rows, False)


@contextmanager
def explained(engine: Engine) -> Iterator[None]:
    """Raise DuckDB's errors as QueryError."""
    try:
        yield
    except duckdb.OutOfMemoryException:  # its own advice names locked settings
        raise QueryError(
            "The query was stopped at the memory limit of "
            f"{engine.memory_bytes // limits.MIB}"
            " MiB. Ask for fewer rows or columns, or read a part with --since, --until or --agent."
        ) from None
    except duckdb.Error as error:
        # DuckDB quotes our wrapper, which would only mislead.
        raise QueryError(re.sub(r"\s*LINE 1: .*query\(.*", "", str(error), flags=re.S)) from None


@contextmanager
def _time_limit(cursor: Cursor, seconds: float, shown: ShownViews) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        done.wait(seconds)
        wait: float = shown.added_seconds
        while not done.wait(wait):
            cursor.interrupt()
            wait = 0.05  # repeat it, since DuckDB ignores an interrupt between statements

    watcher = threading.Thread(target=watch, name="query limit", daemon=True)
    watcher.start()
    try:
        yield
    except duckdb.InterruptException:
        limit = seconds + shown.added_seconds
        raise QueryError(f"The query was stopped at the time limit of {limit:g} s.") from None
    finally:
        done.set()
        watcher.join()


def _as_json(place: int, kind: str) -> str:
    is_exact = kind.startswith(_EXACT_NUMBERS)
    value = f"replace(#{place}::varchar, 'NULL', 'null')" if is_exact else f"to_json(#{place})"
    return f"coalesce({value}::varchar, 'null')"


def strict(text: bytes) -> bytes:
    """DuckDB writes NaN and Infinity bare, which JSON does not allow."""
    if b"NaN" not in text and b"Infinity" not in text:
        return text
    return bytes(lenient(msgspec.json.Decoder(msgspec.Raw).decode, text))
