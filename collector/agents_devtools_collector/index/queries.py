"""Answer a user's SQL, or one of our own queries in `sql/queries/`."""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.base.search_terms import for_sql
from agents_devtools_collector.index import sandbox
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.shown_views import ShownViews
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.catalog import tables_in
from agents_devtools_protocol import limits

_PACKED = b'{"is_packed":true'
_PAGE_EVENTS = 2_000


def run_query(
    index: Index,
    sql: str,
    *,
    at: int | None = None,
    instance: str | None = None,
    most_rows: int = limits.QUERY_ROWS,
    seconds: float = limits.QUERY_SECONDS,
) -> sandbox.Result:
    """Raises QueryError, with DuckDB's own message where there is one."""
    tables = sandbox.check(index.engine, sql)
    with sandbox.explained(index.engine), index.snapshot(tables, at) as cursor:
        shown = ShownViews(index.engine, cursor, tables, instance)
        return sandbox.fetch(cursor, sql, most_rows, seconds, shown)


def read_json(index: Index, name: str, given: Mapping[str, Any], stale: bool = False) -> bytes:
    """The rows of a named query, as a JSON array of objects."""
    rows = run_named(index, name, given, stale, "select to_json(r)::varchar from ({}) as r")
    texts = (sandbox.strict(text.encode()) for (text,) in rows)
    # DuckDB would copy a long history several times, so a query may leave its references to us.
    whole = (index.expander.shown(text) if text.startswith(_PACKED) else text for text in texts)
    return b"[%b]" % b",".join(whole)


def read_rows(index: Index, name: str, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = orjson.loads(read_json(index, name, given))
    return rows


def run_named(
    index: Index, name: str, given: Mapping[str, Any], stale: bool = False, wrapper: str = "{}"
) -> list[tuple[Any, ...]]:
    """A parameter left out is NULL, and `at` reads the past. A `stale` answer may be that of a
    moment ago. Raises QueryError for an unknown name or unusable parameters."""
    if (sql := catalog.sql_files("queries/*.sql").get(name)) is None:
        raise QueryError(f"There is no query called {name!r}.")
    sql = re.sub(r"--.*", "", sql)
    parameters = {key: given.get(key) for key in re.findall(r"\$([a-z_]+)", sql)}
    if "search" in parameters:
        parameters["search"] = for_sql(parameters["search"])
    at, seq = given.get("at"), given.get("seq")
    with sandbox.explained(index.engine):
        tables = tables_in(sql)
        if stale and at is None:
            snapshot = index.stale_snapshot(tables, seq if isinstance(seq, int) else 0)
        else:
            snapshot = index.snapshot(tables, at)
        with snapshot as cursor:
            return cursor.execute(wrapper.format(sql), parameters).fetchall()


def packed_lines(
    index: Index, filters: Mapping[str, Any], seqs: list[int] | None = None
) -> Iterator[bytes]:
    """The lines of the events that pass `filters`, some at a time, without their blobs. With
    `seqs`, which must be in order, only those events."""
    at = filters.get("at")
    until = index.last_seq if at is None else min(index.last_seq, at)
    plain = {key: value for key, value in filters.items() if key != "at"}
    pages = run_named(index, "export_pages", plain | {"until": until, "size": _PAGE_EVENTS})
    for first, last in pages:
        page: dict[str, Any] = {"after": first - 1, "until": last}
        if seqs is not None:
            if not (wanted := seqs[bisect_left(seqs, first) : bisect(seqs, last)]):
                continue
            has_gaps = len(wanted) <= wanted[-1] - wanted[0]
            page = {
                "after": wanted[0] - 1,
                "until": wanted[-1],
                "seqs": wanted if has_gaps else None,
            }
        lines = run_named(index, "export_lines", plain | page)
        if text := "".join(f"{line}\n" for (line,) in lines).encode():
            yield index.expander.abridger.whole_json(text)
