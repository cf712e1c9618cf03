"""Put log lines into one database's `_events`."""

import contextlib
import json
from collections.abc import Sequence

import duckdb

from agents_devtools_collector.index.engine import Cursor, Engine
from agents_devtools_collector.sql import catalog
from agents_devtools_protocol import limits

_ENVELOPE = {
    "seq": "bigint", "receivedAt": "double", "channel": "varchar", "sender": "varchar",
    "counter": "bigint", "isolate": "boolean", "$pieces": "json",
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
_FROM_FILE = f"""
    select * exclude (event), event.*, null as original_line
    from read_ndjson(getvariable('file'), columns = {_COLUMNS}, hive_partitioning = false)
"""
_WORTH_A_FILE = limits.MIB
# If these columns were compressed, DuckDB would unpack thousands of rows to read one value.
_UNCOMPRESSED = ("payload", "subject", "run_id")


class Loader:
    """For one thread. Small loads go as text through a prepared statement, since planning would
    take five times as long as the load. Large ones go through a file, which DuckDB parses with
    fewer copies."""

    def __init__(self, engine: Engine, database: str, is_new: bool) -> None:
        """Makes the table if the database `is_new`."""
        self._engine = engine
        self._file = engine.folder / database
        self._cursor = engine.connect(database)
        with engine.using(self._cursor) as cursor:
            if is_new:
                _create_tables(cursor)
            cursor.execute("set variable file = $1", [str(self._file)])
            cursor.execute(f"prepare load_lines as insert into _events {_rows(_FROM_TEXT)}")

    def insert(self, lines: bytes, has_unknown_fields: bool, after: int) -> int:
        """Add these whole lines, which follow the seq `after`, and return their number.
        If it raises duckdb.Error, none was added."""
        with self._engine.using(self._cursor):
            events = self._insert(lines, has_unknown_fields)
            with contextlib.suppress(duckdb.Error):  # the load has succeeded even if this fails
                usage = f"select count(*) from _events where seq > {after:d} and has_usage"
                if not self._engine.prices.is_preloaded and self._count(usage):
                    self._engine.prices.preload()
        return events

    def remove(self, ranges: Sequence[tuple[int, int]], seq: int) -> int:
        """Take out the events of these ranges of seqs, as of `seq`, and return their number."""
        low, high = min(ranges)[0], max(ranges)[1]
        seqs = (
            "select unnest(generate_series(one[1], one[2])) from unnest(getvariable('gone')) t(one)"
        )
        rows = f"from _events where seq between {low:d} and {high:d} and seq in ({seqs})"
        with self._engine.using(self._cursor) as cursor:
            cursor.execute("set variable gone = $1::json::bigint[][]", [json.dumps(ranges)])
            keys = "type, instance, run_id, subject_key, run_key, instance_key"
            cursor.execute(f"insert into _removed select {seq:d}, {keys} {rows}")
            return self._count(f"delete {rows}")

    def copy(self, table: str, after: int, until: int) -> int:
        """Add a range of another index's events, and return their number."""
        with self._engine.using(self._cursor):
            rows = f"from {table} where seq > {after:d} and seq <= {until:d}"
            return self._count(f"insert into _events {rows}")

    def close(self) -> None:
        self._cursor.close()

    def _insert(self, lines: bytes, keep_lines: bool) -> int:
        # The columns hold only the fields that we know, so a line with others is stored whole.
        if len(lines) >= _WORTH_A_FILE and not keep_lines:
            with contextlib.suppress(OSError):  # if the disk is full, load them as text
                return self._insert_file(lines)
        self._cursor.execute("set variable lines = $1", [lines.decode(errors="replace")])
        arguments = f"lines := getvariable('lines'), keep_lines := {keep_lines}"
        return self._count(f"execute load_lines({arguments})")

    def _insert_file(self, lines: bytes) -> int:
        try:
            self._file.write_bytes(lines)
            return self._count(f"insert into _events {_rows(_FROM_FILE)}")
        finally:
            self._file.unlink(missing_ok=True)

    def _count(self, statement: str) -> int:
        return int(self._cursor.execute(statement).fetchall()[0][0])


def _create_tables(cursor: Cursor) -> None:
    cursor.execute(f"describe {_rows(_FROM_TEXT)}", {"lines": "", "keep_lines": False})
    columns = [
        f"{name} {kind}" + " using compression uncompressed" * (name in _UNCOMPRESSED)
        for name, kind, *_ in cursor.fetchall()
    ]
    cursor.execute(f"create table _events ({', '.join(columns)})")
    cursor.execute(catalog.sql_file("removed.sql"))
    cursor.execute(catalog.sql_file("macros/filter.sql"))


def _rows(envelopes: str) -> str:
    return f"with envelopes as ({envelopes}) from ({catalog.sql_file('load.sql')})"
