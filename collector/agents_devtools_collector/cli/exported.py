"""Tell a file that `export` wrote, which is safe to replace, from an original recording or log."""

import re
from pathlib import Path

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sources import call_file
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.sources.unpacking import as_text
from agents_devtools_collector.store.log import header_line

_MARK = ',"exported":true}\n'
_HEADER = re.compile(r'{"v":\d+,"kind":"session"')
# Matches the start of a Parquet file, a DuckDB file, an HTML report or a call file.
_OTHER_FORMATS = re.compile(rb'(?is)PAR1|.{8}DUCK|<!doctype html|{\s*"%b"' % call_file.KEY.encode())


def export_header() -> bytes:
    return header_line().removesuffix(b"}\n") + _MARK.encode()


def is_original(path: Path) -> bool:
    """Return whether the file holds events that `export` did not write. Raises OSError."""
    with path.open("rb") as file:
        if _OTHER_FORMATS.match(file.read(100)):
            return False
        try:
            file.seek(0)
            next(read_file(file, path.name, Skipped()), None)
        except InputError:
            return False
        file.seek(0)
        lines = as_text(file, [])
        # `--record` may have added a session to an export.
        return not lines.readline().endswith(_MARK) or any(map(_HEADER.match, lines))
