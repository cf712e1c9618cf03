"""List the kept sessions, or delete them."""

import shlex
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import click
import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.history import cache
from agents_devtools_collector.history.retention import delete
from agents_devtools_collector.history.sessions import project_of, sessions
from agents_devtools_collector.reports.figures import UNKNOWN, Row, counted, dollars
from agents_devtools_collector.reports.findings import tally
from agents_devtools_collector.reports.session_list import SessionList, last_names
from agents_devtools_collector.settings import Settings

_ROWS_OF_A_TABLE = 30
_FIGURES = ("Exit", "Runs", "Cost")
_NARROWEST_COMMAND = 24


def print_history(settings: Settings, style: str, of_all: bool, most: int | None) -> None:
    project = project_of(Path.cwd())
    kept = sessions(None if of_all else project)
    shown = kept[: most or (_ROWS_OF_A_TABLE if style == "text" else None)]
    listing, names = SessionList(settings), last_names(kept, project)
    stale = listing.stale(shown)
    listing.work_out(stale, partial(_tell_progress, len(stale)))
    if stale and sys.stderr.isatty():
        click.echo("\r\x1b[K", err=True, nl=False)
    rows = [{"name": names.get(one.id)} | listing.row(one) for one in shown]
    if style == "json":
        lines = (printable(msgspec.json.encode(row).decode()) for row in rows)
        click.echo("[" + ",\n ".join(lines) + "]")
    elif rows:
        _print_table([_cells(row, of_all) for row in rows])
        if older := len(kept) - len(rows):
            click.echo(f"{older:,} more. -n {len(kept)} shows all.", err=True)
    else:
        whose = "" if of_all else f" of {printable(str(project))}"
        click.echo(f"No session{whose} is kept. `agents-devtools run -- COMMAND` keeps one.")


def clear_history(of_all: bool) -> None:
    kept = sessions(None if of_all else project_of(Path.cwd()))
    gone, busy, causes = [], 0, []
    for one in kept:
        try:
            if delete(one):
                gone.append(one)
            else:
                busy += 1
        except OSError as error:
            causes.append(error.strerror)
    cache.clear()  # it holds prompts too, and does not know whose
    click.echo(f"Deleted {counted(len(gone), 'session')}.")
    if busy:
        click.echo(f"Left {counted(busy, 'session')} in use.")
    if own := {one.path for one in gone if one.recorded_in and one.path.exists()}:
        click.echo(f"Left {counted(len(own), 'file')} that --record wrote.")
    if causes:
        raise InputError(f"Cannot delete {counted(len(causes), 'session')}: {causes[0]}.")


def _tell_progress(total: int, done: int) -> None:
    message = f"Reading session {done + 1:,} of {total:,}, newest first"
    if sys.stderr.isatty():
        click.echo(f"\r{message}", err=True, nl=False)
    elif total > 1 and not done % 20:
        click.echo(message, err=True)


def _cells(row: Row, of_all: bool) -> dict[str, str]:
    runs, failed, cost, status = map(row.get, ("runs", "failed_runs", "cost_usd", "exit_status"))
    ended = UNKNOWN if status is None else f"signal {-status}" if status < 0 else str(status)
    if row["recording"] != "kept":
        found = f"its file is {row['recording']}"
    elif row["findings"]:
        found = tally([{"severity": name} for name, n in row["findings"].items() for _ in range(n)])
    else:
        found = UNKNOWN if row["findings"] is None else "none"
    cells = {
        "Name": row["name"] or "",
        "Id": row["id"],
        "Started": time.strftime("%b %d %H:%M", time.localtime(row["started_at"] / 1000)),
        "Commit": (row["commit"] or UNKNOWN)[:7],
        "Exit": "in use" if row["in_use"] else ended,
        "Runs": UNKNOWN if runs is None else f"{runs:,}" + f" ({failed:,} failed)" * bool(failed),
        "Cost": "≥ " * bool(cost is not None and row["is_cost_partial"]) + dollars(cost),
        "Findings": found,
        **({"Project": row["project"]} if of_all else {}),
        "Command": shlex.join(row["command"]) or f"({row['kind']})",
    }
    return {name: printable(cell) for name, cell in cells.items()}


def _print_table(rows: list[dict[str, str]]) -> None:
    """In a narrow terminal, the columns that matter least give way to the command."""
    from rich.cells import cell_len, set_cell_size

    headings = {name: name for name in rows[0]}
    widths = {name: max(cell_len(row[name]) for row in (headings, *rows)) for name in headings}
    longest = widths.pop("Command")
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    room -= sum(widths.values()) + 2 * len(widths)
    for name in ("Id", "Commit", "Started"):
        is_needed = name == "Id" and not all(row["Name"] for row in rows)
        if room < min(longest, _NARROWEST_COMMAND) and not is_needed:
            room += widths.pop(name) + 2
    room = max(room, _NARROWEST_COMMAND // 2)
    for row in (headings, *rows):
        cells = []
        for name, width in widths.items():
            padding = " " * (width - cell_len(row[name]))
            cells.append(padding + row[name] if name in _FIGURES else row[name] + padding)
        command = row["Command"]
        cells.append(
            set_cell_size(command, room - 1) + "…" if cell_len(command) > room else command
        )
        click.secho("  ".join(cells), bold=row is headings or None)
