"""Short-lived SQLite connections: nothing is left open for a crash or a clean-up to trip over."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=0.2)) as database, database:
        database.row_factory = sqlite3.Row
        # Still safe from a killed process, and the event loop never waits for the disk.
        database.execute("pragma synchronous = off")
        yield database
