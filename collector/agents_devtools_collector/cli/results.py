"""Print a query's result."""

import csv
import re
import sys

import click
from msgspec import Raw, json

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.reports.data import Table
from agents_devtools_collector.reports.figures import counted, shortened
from agents_devtools_protocol import limits

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_WIDEST_CELL_ON_SCREEN = 200
_MEASURED = 1_000  # characters per cell; the rest is decoded only when its line is written


def print_result(table: Table, style: str) -> None:
    if style == "table":
        _print_table(table)
    elif style == "csv":
        _print_csv(table)
    else:
        objects = (
            printable(json.encode(dict(zip(table.columns, row, strict=True))).decode())
            for row in table.rows
        )
        if style == "json":
            sys.stdout.write("[")
            sys.stdout.writelines(",\n " * bool(place) + one for place, one in enumerate(objects))
            sys.stdout.write("]\n")
        else:
            sys.stdout.writelines(f"{one}\n" for one in objects)
    sys.stdout.flush()
    if table.truncated:
        click.echo(
            f"Warning: the result was cut after {len(table.rows):,} rows (the limits are "
            f"{limits.QUERY_ROWS:,} rows and {limits.QUERY_BYTES // limits.MIB} MiB). "
            "Narrow the query, or use `export`.",
            err=True,
        )


def _text(cell: Raw, null: str) -> str:
    written = bytes(cell).decode()
    if written.startswith('"'):
        return json.decode(cell, type=str)
    return null if written == "null" else written


def _shown(cell: Raw) -> str:
    return printable(_text(cell, "NULL"))


def _print_csv(table: Table) -> None:
    def inert(text: str) -> str:
        # A spreadsheet would run such text as a formula.
        is_formula = text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text)
        text = f"'{text}" if is_formula else text
        return printable(text) if on_screen else text

    on_screen = sys.stdout.isatty()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(inert, table.columns))
    writer.writerows([inert(_text(cell, "")) for cell in row] for row in table.rows)


def _print_table(table: Table) -> None:
    """Print aligned columns or, if they do not fit the terminal, a block of lines per row."""
    from rich.cells import cell_len
    from rich.console import Console

    console = Console()
    on_screen = sys.stdout.isatty()
    names = [printable(name) for name in table.columns]
    rows = [[_shown(cell)[:_MEASURED] for cell in row] for row in table.rows]
    if on_screen:
        rows = [[shortened(cell, _WIDEST_CELL_ON_SCREEN) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(names, *rows, strict=True)]
    if on_screen and rows and sum(widths) + 2 * (len(widths) - 1) > console.width:
        label_width = max(map(cell_len, names))
        for row in rows:
            for name, cell in zip(names, row, strict=True):
                padding = " " * (label_width - cell_len(name))
                click.echo(f"{padding}{click.style(name, bold=True)}  {cell}")
            click.echo()
    else:
        numeric = [
            all(cell == "NULL" or _NUMBER.fullmatch(cell) for cell in column[1:])
            for column in zip(names, *rows, strict=True)
        ]

        def line(cells: list[str]) -> str:
            padded = []
            for cell, width, is_number in zip(cells, widths, numeric, strict=True):
                padding = " " * (min(width, _WIDEST_CELL_ON_SCREEN) - cell_len(cell[:_MEASURED]))
                padded.append(padding + cell if is_number else cell + padding)
            return "  ".join(padded).rstrip()

        click.echo(click.style(line(names), bold=True))
        click.echo(line(["─" * min(width, _WIDEST_CELL_ON_SCREEN) for width in widths]))
        for starts, cells in zip(rows, table.rows, strict=True):
            is_cut = _MEASURED in map(len, starts)
            sys.stdout.write(line(list(map(_shown, cells)) if is_cut else starts) + "\n")
    sys.stdout.flush()
    click.echo(counted(len(rows), "row"), err=True)
