"""Write an index out for other tools. These need an engine made `for_export`."""

from pathlib import Path

from agents_devtools_collector.index.index import Index
from agents_devtools_collector.sql import catalog


def write_parquet(index: Index, view: str, path: Path) -> None:
    order = "order by seq" if view == "events" else ""
    with index.reading(view) as cursor:
        cursor.execute(
            f"copy (from {view} {order}) to {_quoted(str(path))} (format parquet, compression zstd)"
        )


def write_database(index: Index, path: Path) -> None:
    """Every public view as a table, with its documentation as comments."""
    with index.reading("findings", every_view=True) as cursor:
        cursor.execute(f"attach {_quoted(str(path))} as exported (type duckdb)")
        for view in catalog.public_views():
            table = f"exported.{view.name}"
            cursor.execute(f"create table {table} as from {view.name}")
            cursor.execute(f"comment on table {table} is {_quoted(view.description)}")
            for column, meaning in view.columns.items():
                cursor.execute(f'comment on column {table}."{column}" is {_quoted(meaning)}')
        cursor.execute("detach exported")


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
