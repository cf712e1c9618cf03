"""Our own queries, one file each in `queries/`: the page sends parameters, never SQL."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import orjson

from agents_devtools_collector.base.errors import QueryError
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.sandbox import strict
from agents_devtools_collector.recording.log import header_line
from agents_devtools_collector.sql import catalog

_EXPORT_PAGE = 2_000


def read_json(index: Index, name: str, given: Mapping[str, Any], may_trail: bool = False) -> bytes:
    """The rows as a JSON array of objects. A parameter left out is NULL; `at` reads the past.
    With `may_trail`, the present may be that of a moment ago.

    Raises QueryError for an unknown read or unusable parameters.
    """
    rows = _run(index, name, "select to_json(r)::varchar from ({}) as r", given, may_trail)
    return strict(f"[{','.join(row[0] for row in rows)}]").encode()


def read_rows(index: Index, name: str, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = orjson.loads(read_json(index, name, given))
    return rows


def recording(index: Index, filters: Mapping[str, Any]) -> Iterator[bytes]:
    """A recording of the events that pass `filters`, in pieces."""
    until = min(index.last_seq, filters.get("at") or index.last_seq)
    plain = {key: value for key, value in filters.items() if key != "at"}
    pages = _run(index, "export_pages", "{}", plain | {"until": until, "size": _EXPORT_PAGE})
    yield header_line()
    for first, last in pages:
        lines = _run(index, "export_lines", "{}", plain | {"after": first - 1, "until": last})
        yield "".join(f"{line}\n" for (line,) in lines).encode()


def _run(
    index: Index, name: str, wrapper: str, given: Mapping[str, Any], may_trail: bool = False
) -> list[tuple[Any, ...]]:
    if name not in catalog.sql_names("queries"):
        raise QueryError(f"There is no read called {name!r}.")
    sql = re.sub(r"--.*", "", catalog.sql_file(f"queries/{name}.sql"))
    parameters = {key: given.get(key) for key in re.findall(r"\$([a-z_]+)", sql)}
    sources, at, seq = catalog.sources(sql), given.get("at"), given.get("seq")
    try:
        if may_trail and at is None:
            ready = index.glancing(sources, must_know=seq if isinstance(seq, int) else 0)
        else:
            ready = index.reading(sources, at)
        with ready as cursor:
            return cursor.execute(wrapper.format(sql), parameters).fetchall()
    except duckdb.Error as error:
        raise QueryError(str(error)) from None
