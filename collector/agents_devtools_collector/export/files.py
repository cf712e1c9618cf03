"""Write an index as a recording, or as Parquet or DuckDB if its engine was made `for_export`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agents_devtools_collector.export.part import lines_of, shown_part
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import packed_lines
from agents_devtools_collector.index.shown_views import ShownViews
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.store.blob_writer import BlobWriter
from agents_devtools_collector.store.log import header_line


def recording(index: Index, filters: Mapping[str, Any]) -> Iterator[bytes]:
    """Yield, in chunks, a recording of what a `view` shows, or else of what passes `filters`."""
    is_of_view = filters.get("view")
    pages = (
        lines_of(index, shown_part(index, filters)) if is_of_view else packed_lines(index, filters)
    )
    yield header_line()
    blob_writer = BlobWriter(index.blobs)
    for lines in pages:
        yield from blob_writer.lines(lines)


def write_parquet(index: Index, view: str, path: Path) -> None:
    order, options = "order by seq" if view == "events" else "", "format parquet, compression zstd"
    with index.snapshot({view}) as cursor:
        if ShownViews(index.engine, cursor, {view}).in_batches():
            # One thread keeps the batches in order, and writes each before it builds the next.
            cursor.execute("set threads = 1")
            order, options = "", f"{options}, row_group_size 1"
        cursor.execute(f"copy (from {view} {order}) to {_quoted(str(path))} ({options})")


def write_database(index: Index, path: Path) -> None:
    """Write every public view as a table, with its documentation as comments."""
    with index.snapshot(catalog.views().keys()) as cursor:
        cursor.commit()  # a read-only transaction could not write to the file
        cursor.execute(f"attach {_quoted(str(path))} as exported (type duckdb)")
        for view in catalog.public_views():
            table = f"exported.{view.name}"
            first, *rest = ShownViews(index.engine, cursor, {view.name}).ranges(view)
            cursor.execute(f"create table {table} as from {view.name} where {first}")
            for condition in rest:
                # To store a row group, DuckDB reads two thousand of its rows at once. A checkpoint
                # ends the group, and with vacuuming off it is not merged with the next one.
                cursor.execute("set max_vacuum_tasks = 0; checkpoint exported")
                cursor.execute(f"insert into {table} from {view.name} where {condition}")
            cursor.execute(f"comment on table {table} is {_quoted(view.description)}")
            for column, meaning in view.columns.items():
                cursor.execute(f'comment on column {table}."{column}" is {_quoted(meaning)}')
        cursor.execute("detach exported")


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
