"""Put log lines into one database's `_events`."""

import contextlib
import json
from pathlib import Path

from agents_devtools_collector.index.engine import Cursor
from agents_devtools_collector.recording.chunks import UNKNOWN_FIELDS, halves
from agents_devtools_collector.sql import catalog
from agents_devtools_protocol import limits

_ENVELOPE = {
    "seq": "bigint", "receivedAt": "double", "channel": "varchar", "sender": "varchar",
    "counter": "bigint",
}  # fmt: skip
_EVENT = {
    "type": "varchar", "agent": "varchar", "name": "varchar", "timestamp": "double",
    "payload": "json",
}  # fmt: skip
_FROM_TEXT = f"""
    select
        unnest(from_json(line, '{json.dumps(_ENVELOPE | {"event": _EVENT})}'), recursive := true),
        if($keep_lines::boolean, line, null) as original_line
    from (select unnest(string_split($lines::varchar, chr(10))) as line)
    where line <> ''
"""
_COLUMNS = _ENVELOPE | {"event": f"struct({', '.join(map(' '.join, _EVENT.items()))})"}
_FROM_FILES = f"""
    select * exclude (event), event.*, null as original_line
    from read_ndjson(getvariable('files'), columns = {_COLUMNS}, hive_partitioning = false)
"""
_WORTH_A_FILE = limits.MIB
# To read one compressed value of these, DuckDB unpacks those of thousands of rows.
_UNCOMPRESSED = ("payload", "subject", "run_id")


class Loader:
    """For one thread. Small loads go as text through a prepared statement, since planning takes
    five times as long as they do. Large ones go through files, which DuckDB parses on two cores
    and with fewer copies."""

    def __init__(self, cursor: Cursor, files: Path) -> None:
        """Makes the table. `files` starts the paths that this loader may write."""
        self._cursor = cursor
        self._files = files
        described = cursor.execute(
            f"describe {_rows(_FROM_TEXT)}", {"lines": "", "keep_lines": False}
        )
        columns = [
            f"{name} {kind}" + " using compression uncompressed" * (name in _UNCOMPRESSED)
            for name, kind, *_ in described.fetchall()
        ]
        cursor.execute(f"create table _events ({', '.join(columns)})")
        cursor.execute(f"prepare load_lines as insert into _events {_rows(_FROM_TEXT)}")

    def insert(self, lines: bytes) -> int:
        """Add all of these whole lines and say how many they were, or raise duckdb.Error."""
        # The columns hold only the fields that we know, so others need their line kept.
        keep_lines = UNKNOWN_FIELDS in lines
        if len(lines) >= _WORTH_A_FILE and not keep_lines:
            with contextlib.suppress(OSError):  # text needs no disk
                return self._insert_files(lines)
        self._cursor.execute("set variable lines = $1", [lines.decode(errors="replace")])
        arguments = f"lines := getvariable('lines'), keep_lines := {keep_lines}"
        return self._count(f"execute load_lines({arguments})")

    def _insert_files(self, lines: bytes) -> int:
        pieces = {Path(f"{self._files}-{n}"): piece for n, piece in enumerate(halves(lines))}
        try:
            for path, piece in pieces.items():
                path.write_bytes(piece)
            self._cursor.execute("set variable files = $1", [list(map(str, pieces))])
            return self._count(f"insert into _events {_rows(_FROM_FILES)}")
        finally:
            for path in pieces:
                path.unlink(missing_ok=True)

    def _count(self, insert: str) -> int:
        return int(self._cursor.execute(insert).fetchall()[0][0])


def _rows(envelopes: str) -> str:
    return f"with envelopes as ({envelopes}) from ({catalog.sql_file('load.sql')})"
