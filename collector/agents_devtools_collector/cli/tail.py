"""Print events, one per line."""

import os
import shutil
import sys
import time
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import unquote

import click

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import shortened
from agents_devtools_collector.reports.remote import Unreachable

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 0.5
_LINES_WHEN_LIVE = 10
_LEVELS = {"error": ("✕", "red"), "warn": ("!", "yellow"), "info": (" ", "cyan")}


def print_events(
    data: Data,
    *,
    follow: bool,
    lines: int | None,
    types: tuple[str, ...],
    channels: tuple[str, ...],
    as_json: bool,
    **filters: Any,
) -> None:
    filters |= {
        "types": list(types) or None,
        "channels": [name if ":" in name else f"agents:{name}" for name in channels] or None,
        "whole": as_json,
    }
    if lines is None and follow:
        lines = _LINES_WHEN_LIVE
    seq = data.status()["lastSeq"]
    if lines is None:
        _print_range(data, filters, 0, seq)
    elif rows := data.read("tail", filters | {"until": seq, "last": lines}):
        _print(rows)
        if len(rows) < lines:  # a reply holds only a few long events
            _print_range(data, filters, rows[-1]["seq"], seq)
    if follow:
        with suppress(KeyboardInterrupt):
            _follow(data, filters, seq)


def _follow(data: Data, filters: dict[str, Any], seq: int) -> None:
    status = data.status()
    is_away = False
    while True:
        try:
            earlier, status = status, data.status()
            if status["id"] != earlier["id"] and not _continues(earlier, status):
                seq = 0
            if is_away:
                click.echo("The collector is back.", err=True)
                is_away = False
            if status["lastSeq"] > seq:
                _print_range(data, filters, seq, status["lastSeq"])
                seq = status["lastSeq"]
        except Unreachable:
            if not is_away:
                click.echo("The collector has gone; waiting for it.", err=True)
                is_away = True
        time.sleep(_RETRY_SECONDS if is_away else _POLL_SECONDS)


def _continues(earlier: dict[str, Any], status: dict[str, Any]) -> bool:
    """A collector that restarts on the same recording continues its `seq` numbers."""
    return bool(status.get("recording")) and status.get("recording") == earlier.get("recording")


def _print_range(data: Data, filters: dict[str, Any], after: int, until: int) -> None:
    while after < until and (rows := data.read("tail", filters | {"after": after, "until": until})):
        _print(rows)
        after = rows[-1]["seq"]


def _print(rows: list[dict[str, Any]]) -> None:
    if rows:
        colour = False if os.environ.get("NO_COLOR") else None
        click.echo("\n".join(map(_line, rows)), color=colour)


def _line(row: dict[str, Any]) -> str:
    if row["line"] is not None:
        return printable(row["line"])
    mark, colour = _LEVELS[row["level"]]
    clock = datetime.fromtimestamp(row["ms"] / 1000).time().isoformat("milliseconds")
    instance = f"{printable(unquote(row['instance'])):<24}"
    kind = f"{mark} {printable(row['type']):<24}"
    preview = "" if row["preview"] == "{}" else printable(row["preview"])
    room = 1000
    if sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - len(clock + instance + kind) - 4, 40)
    preview = shortened(preview, room)
    parts = click.style(clock, dim=True), instance, click.style(kind, fg=colour), preview
    return " ".join(parts)
