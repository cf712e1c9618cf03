"""The DuckDB instance that holds a process's datasets under one memory limit."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from agents_devtools_collector.analysis.context.reader import Reader
from agents_devtools_collector.analysis.prices import Prices
from agents_devtools_collector.history.fingerprint import Fingerprint
from agents_devtools_collector.index.functions import PythonFunction, read_blobs
from agents_devtools_collector.index.spill import SpillFolder
from agents_devtools_collector.settings import DEFAULTS, Settings
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import read_rules
from agents_devtools_collector.store.excerpts import Excerpts
from agents_devtools_protocol import limits

Cursor = duckdb.DuckDBPyConnection

_MACROS_OF_FUNCTIONS = ("macros/blobs.sql", "macros/context.sql")

# Smaller than DuckDB's own, so that less is compressed twice, and a scan of a few seqs skips more.
_ROW_GROUPS = "row_group_size 16384"

# Another dataset may enable a Python function at any time. A transaction that saw the new macro,
# but the functions of before, would fail.
MACROS_FIRST = "use memory"


class Engine:
    """Its SQL cannot reach files, extensions or settings. An engine made `for_export` can, so it
    must never run users' SQL."""

    def __init__(
        self,
        settings: Settings = DEFAULTS,
        *,
        for_export: bool = False,
        spare_cores: int = 0,
        memory_bytes: int | None = None,
    ) -> None:
        """Raises InputError if the prices or the rules cannot be read."""
        self._own_files = settings.prices, settings.rules
        if any(self._own_files):  # they may be edited while we run
            _ = self.fingerprint
        self.prices = Prices(settings.prices)
        self.user_rules = [] if for_export else read_rules(settings.rules)
        self.memory_bytes = memory_bytes or limits.INDEX_MEMORY_BYTES
        self._spill = SpillFolder()
        self.folder = self._spill.path  # a locked engine can read no other folder
        self._root = duckdb.connect(
            config={
                "memory_limit": f"{self.memory_bytes}B",
                "temp_directory": str(self._spill.path),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                # At the default of 16 MiB, the same rows are compressed again and again.
                "checkpoint_threshold": "128MB",
                "enable_external_file_cache": False,
                "python_enable_replacements": False,
            }
        )
        self._root.execute("set global timezone = 'UTC'")
        threads = f"greatest(current_setting('threads') - {spare_cores:d}, 1)"
        self._root.execute(f"set threads = {threads}")
        self.blob_function = PythonFunction[Excerpts](self._root, "_blobs", read_blobs, "null")
        self.context_function = PythonFunction[Reader](self._root, "_ask", Reader.answer, "'null'")
        if not for_export:
            # Its only files are private copies, which are deleted afterwards.
            self._root.execute(
                "pragma disable_checkpoint_on_shutdown; set checkpoint_on_detach = 'disabled'; "
                "set fsync_mode = 'none'"
            )
            self._root.execute("set enable_external_access = false; set lock_configuration = true")
        self._numbers = itertools.count(1)
        self._busy: set[Cursor] = set()
        self._change = threading.Condition()
        self._is_closed = False

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint.of(*self._own_files)

    def attach(self, excerpts: Excerpts, reader: Reader, file: Path | None = None) -> str:
        """Make a database with only the macros, or open the one in `file`, and return its name."""
        name = f"data{next(self._numbers)}"
        store = f"create or replace macro _store() as {self.blob_function.number_for(excerpts):d}"
        store += (
            f"; create or replace macro _reader() as {self.context_function.number_for(reader):d}"
        )
        macros = catalog.macros() + "".join(map(catalog.sql_file, _MACROS_OF_FUNCTIONS))
        macros = "" if file and file.exists() else macros
        # The file is private, and of no use after a crash, so it needs no write-ahead log.
        options = _ROW_GROUPS + (", type duckdb, recovery_mode 'no_wal_writes'" if file else "")
        place = str(file or ":memory:").replace("'", "''")
        with self.cursor() as cursor:
            cursor.execute(f"attach '{place}' as {name} ({options}); use {name}")
            cursor.execute(f"begin; {MACROS_FIRST}; use {name}; {store}; {macros}; commit")
        return name

    def enable(self, function: PythonFunction[Any]) -> None:
        with self._change:  # so that no other thread uses `_root` meanwhile
            self._check_open()
            function.enable()

    def detach(self, database: str) -> None:
        with self.cursor() as cursor:
            cursor.execute(f"detach {database}")

    def connect(self, database: str) -> Cursor:
        """A cursor for one thread at a time. Run statements on it inside `using`."""
        with self._change:
            self._check_open()
            return self._root.cursor().execute(f"use {database}")

    @contextmanager
    def using(self, cursor: Cursor) -> Iterator[Cursor]:
        """Lets `close` stop the cursor's work and wait for it."""
        with self._change:
            self._check_open()
            self._busy.add(cursor)
        try:
            yield cursor
        finally:
            with self._change:
                self._busy.discard(cursor)
                self._change.notify_all()

    @contextmanager
    def cursor(self, database: str = "memory") -> Iterator[Cursor]:
        """A new cursor, so it has no variables or temporary tables from earlier work."""
        with self.connect(database) as fresh, self.using(fresh):
            yield fresh

    def explain(self, error: duckdb.Error) -> str:
        """Say in words whether memory or disk ran out."""
        if isinstance(error, duckdb.OutOfMemoryException):
            return f"its {self.memory_bytes // limits.MIB} MiB of memory are used up"
        return f"{self.folder} cannot be written ({str(error).rpartition(': ')[2]})"

    def close(self) -> None:
        """Stop whatever is running, and remove what was spilled to disk."""
        with self._change:
            self._is_closed = True
            while self._busy:
                for cursor in self._busy:
                    cursor.interrupt()
                self._change.wait(0.02)
        self._root.close()
        self._spill.remove()

    def _check_open(self) -> None:
        if self._is_closed:
            raise duckdb.ConnectionException("The collector is stopping.")
