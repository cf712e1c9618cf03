"""Find session logs on disk, in the order in which they must be read."""

import re
from itertools import islice
from pathlib import Path

from agents_devtools_collector.sources.formats import log_reader_of
from agents_devtools_collector.sources.unpacking import Endless, as_text
from agents_devtools_collector.store.entries import BadEntry, fields_of
from agents_devtools_protocol import limits

_LINES_TRIED = 20
_TIME = re.compile(r'"timestamp":\s*"([\d:.T-]+)').search


def logs_at(path: Path) -> dict[Path, str]:
    """Map the logs in a folder, or one log and its sub-agents' logs, to their start times.

    Sorting by that time puts a session before its sub-agents and its copies. Raises OSError.
    """
    found = {}
    if not path.is_dir():
        if ".jsonl" not in path.suffixes or (began := _began(path)) is None:
            return {}
        found[path], path = began, path.parent / path.name.partition(".")[0] / "subagents"
    for one in sorted(path.rglob("*.jsonl*")):
        is_log = one.name.endswith((".jsonl", ".jsonl.gz", ".jsonl.zst")) and one.is_file()
        if is_log and (began := _began(one)) is not None:
            found[one] = began
    return found


def _began(path: Path) -> str | None:
    is_log, began = False, ""
    with path.open("rb") as stream:
        try:
            text = as_text(stream, [])
            lines = iter(lambda: text.readline(limits.DOCUMENT_BYTES), "")
            for line in islice(lines, _LINES_TRIED):
                try:
                    fields = fields_of(line, "it")
                except BadEntry:
                    continue
                is_log = is_log or log_reader_of(fields) is not None
                if is_log and (found := _TIME(line)):
                    began = found[1]
                    break
        except Endless:  # the error is reported when the file is read
            return ""
    return began if is_log else None
