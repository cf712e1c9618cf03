"""Find session logs on disk, and tell from their first lines how they belong together."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agents_devtools_collector.sources.formats import log_reader_of
from agents_devtools_collector.sources.unpacking import Endless, as_text
from agents_devtools_collector.store.entries import BadEntry, fields_of
from agents_devtools_protocol import limits

_LINES_TRIED = 20
_ENDINGS = (".jsonl", ".jsonl.gz", ".jsonl.zst")
_TIME = re.compile(r'"timestamp":\s*"([\d:.T-]+)').search
# Claude Code's session, or else Codex's: the root's, the parent's or the thread's own.
_FAMILIES = [
    re.compile(rf'"{name}":\s*"([^"]+)').search
    for name in ("sessionId", "session_id", "parent_thread_id", "id")
]


class LogStart(NamedTuple):
    began: str  # sorting by it puts a session before its sub-agents and its copies
    family: str  # the same for a session and its sub-agents, where their first lines tell


def log_files(path: Path) -> list[Path]:
    """What may be logs in a folder, or one log and its sub-agents' logs. None is opened."""
    if path.is_dir():
        return list(_beneath(path))
    if ".jsonl" not in path.suffixes:
        return []
    return [path, *_beneath(path.parent / path.name.partition(".")[0] / "subagents")]


def about_log(path: Path) -> LogStart | None:
    """None if it is no log. Raises OSError."""
    is_log = False
    with path.open("rb") as stream:
        try:
            text = as_text(stream, [])
            lines = iter(lambda: text.readline(limits.DOCUMENT_BYTES), "")
            for line in islice(lines, _LINES_TRIED):
                try:
                    is_log = log_reader_of(fields_of(line, "it")) is not None or is_log
                except BadEntry:
                    continue
                if is_log and (began := _TIME(line)):
                    families = (found[1] for search in _FAMILIES if (found := search(line)))
                    return LogStart(began[1], next(families, path.name.partition(".")[0]))
        except Endless:  # the error is reported when the file is read
            is_log = True
    return LogStart("", str(path)) if is_log else None


def logs_at(path: Path) -> dict[Path, str]:
    """Map the logs in a folder, or one log and its sub-agents' logs, to their start times."""
    found = {one: start.began for one in log_files(path) if (start := about_log(one))}
    return found if path.is_dir() or path in found else {}


def _beneath(folder: Path) -> Iterator[Path]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except (PermissionError, FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _beneath(folder / entry.name)
        elif entry.name.endswith(_ENDINGS) and entry.is_file():
            yield folder / entry.name
