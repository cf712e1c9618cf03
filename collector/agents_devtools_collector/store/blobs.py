"""Store a dataset's messages, tool lists and images once each, by hash, in a temporary file."""

import errno
import hashlib
import sqlite3
import threading
import zlib
from base64 import urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import Struct

from agents_devtools_collector.store.references import TOKEN

_SHAPES_REMEMBERED = 20_000
_TABLE = """
    pragma journal_mode = memory;
    pragma synchronous = off;
    pragma secure_delete = off;
    create table if not exists blobs (
        id blob primary key, generation, size, depth, opener, is_deflated, content
    )
"""
_IDS_A_STATEMENT = 500
_TEXTS = """
    select
        cast(group_concat(id, ' ') as blob), group_concat(length(content), ' '),
        cast(group_concat(content, '') as blob)
    from blobs where id in ({}) and not is_deflated
"""

_ROWS_A_STATEMENT = 100
_MOST_WAITING_BYTES = 2**20
_ROW_BYTES = 250  # in memory, beside its content
_INSERT = """
    insert into blobs values {} on conflict (id)
    do update set generation = excluded.generation where generation < excluded.generation
"""

BlobRow = tuple[bytes, int, int, int, bool, bytes]  # id, size, depth, opener, is_deflated, content


class Shape(Struct, gc=False):
    size: int  # including the blobs that it refers to
    depth: int
    opener: int  # its first byte


class BlobStore:
    """A blob is JSON text that may refer to earlier blobs. The store is thread-safe.

    New blobs wait in memory, since a statement for each would cost more than all else that is done
    with it, and most are read back at once. Methods raise OSError if the disk fails.
    """

    def __init__(self, path: Path | None = None) -> None:
        """Without a path the file has no name, so even a killed collector leaves nothing."""
        self.added_bytes = 0  # a repeat counts again, unless `put` has seen it lately
        self.waiting: dict[bytes, BlobRow] = {}
        self._waiting_bytes = 0
        self._path = path or ""
        self._generations = [0]  # the seq at which each generation began
        self._shapes = lru_cache(_SHAPES_REMEMBERED)(_no_shape_yet)
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None

    def put(self, text: bytes, *, deflate: bool = False) -> bytes:
        """Store a blob, and return its id."""
        blob_id = id_of(text)
        content = zlib.compress(text) if deflate else text
        with self._lock:
            if self._waiting_bytes > _MOST_WAITING_BYTES:
                self._write_waiting()
            if not (known := self._shapes(blob_id)):
                known.append(self.measure(text))
                self.added_bytes += len(content)
            shape = known[0]
            row = blob_id, shape.size, shape.depth, shape.opener, deflate, content
            self.waiting.setdefault(blob_id, row)
            self._waiting_bytes += len(content) + _ROW_BYTES
        return blob_id

    def put_rows(self, rows: list[BlobRow]) -> None:
        """Store blobs that another store has measured."""
        self._write(rows)
        self.added_bytes += sum([len(one[-1]) for one in rows])

    def copy_in(self, texts: dict[bytes, bytes]) -> None:
        """Take another store's blobs by their ids, only to read them: they get no shape."""
        rows = ",".join(["(?, ?, 0)"] * len(texts))
        statement = f"insert or ignore into blobs (id, content, is_deflated) values {rows}"
        self._execute(statement, *chain.from_iterable(texts.items()))

    def measure(self, text: bytes) -> Shape:
        size, depth = len(text), 0
        for _, blob_id in TOKEN.findall(text):
            if inner := self.shape(blob_id):
                size, depth = size + inner.size, max(depth, inner.depth)
        return Shape(size, depth + 1, text[0])

    def shape(self, blob_id: bytes) -> Shape | None:
        if not (known := self._shapes(blob_id)):
            if waiting := self.waiting.get(blob_id):
                return Shape(*waiting[1:4])
            row = self._execute("select size, depth, opener from blobs where id = ?", blob_id)
            known += [Shape(*row)] if row else []
        return known[0] if known else None

    def stored(self, blob_id: bytes) -> tuple[bytes, bool] | None:
        """Return a blob's content as stored, and whether it is deflated."""
        if waiting := self.waiting.get(blob_id):
            return waiting[5], waiting[4]
        row = self._execute("select content, is_deflated from blobs where id = ?", blob_id)
        return (row[0], bool(row[1])) if row else None

    def text(self, blob_id: bytes) -> bytes | None:
        if (stored := self.stored(blob_id)) is None:
            return None
        return zlib.decompress(stored[0]) if stored[1] else stored[0]

    def texts(self, ids: list[bytes]) -> dict[bytes, bytes]:
        """Fetch many blobs in few statements. Missing and deflated blobs are left out."""
        found = {row[0]: row[5] for row in map(self.waiting.get, ids) if row and not row[4]}
        ids = [one for one in ids if one not in found]
        for start in range(0, len(ids), _IDS_A_STATEMENT):
            some = ids[start : start + _IDS_A_STATEMENT]
            # Fetch them as one row, since sqlite3 releases the GIL for each row and waits for it.
            listed, sizes, joined = self._execute(_TEXTS.format(",".join("?" * len(some))), *some)
            end = 0
            for blob_id, size in zip((listed or b"").split(), (sizes or "").split(), strict=True):
                found[blob_id] = joined[end : (end := end + int(size))]
        return found

    def begin_generation(self, seq: int) -> None:
        """Start a generation. The caller must `put` again each blob used from `seq` on."""
        with self._lock:
            self._write_waiting()
            self._generations.append(seq)

    def discard_until(self, seq: int) -> None:
        """Drop the generations that no event after `seq` belongs to."""
        oldest = self._generations[bisect_right(self._generations, seq + 1) - 1]
        if oldest:
            # Delete a few at a time, since the journal keeps a statement's deletions in memory.
            some = "select rowid from blobs where generation < ? limit 2000"
            while self._execute(f"delete from blobs where rowid in ({some})", oldest):
                pass
            self._shapes.cache_clear()

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Keeps every other thread out, so that the file can be copied."""
        with self._lock:
            self._write_waiting()
            yield

    def __del__(self) -> None:
        if self._database is not None:
            self._database.close()

    def _write_waiting(self) -> None:
        self._write(list(self.waiting.values()))
        self.waiting, self._waiting_bytes = {}, 0

    def _write(self, rows: list[BlobRow]) -> None:
        # Many rows in one statement, since `executemany` waits for the GIL after each.
        row = f"(?, {self._generations[-1]}, ?, ?, ?, ?, ?)"
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            some = rows[start : start + _ROWS_A_STATEMENT]
            self._execute(_INSERT.format(",".join([row] * len(some))), *chain.from_iterable(some))

    def _execute(self, statement: str, *values: object) -> Any:
        """Return the first row of a query, or the number of rows that a statement changed."""
        try:
            with self._lock:
                if self._database is None:
                    self._database = sqlite3.connect(
                        self._path, isolation_level=None, check_same_thread=False
                    )
                    self._database.executescript(_TABLE)
                cursor = self._database.execute(statement, values)
                return cursor.fetchone() if cursor.description else cursor.rowcount
        except sqlite3.OperationalError as error:
            raise OSError(errno.ENOSPC, f"the temporary folder failed: {error}") from None


class MemoryBlobs(BlobStore):
    """Keeps the blobs of a few logs in `waiting`, until a dataset's store takes them all at once.
    It is only for packing, and for one thread."""

    def put_rows(self, rows: list[BlobRow]) -> None:
        self.waiting |= {row[0]: row for row in rows}

    def _write_waiting(self) -> None:
        pass


def _no_shape_yet(_id: bytes) -> list[Shape]:
    """`lru_cache` keeps this list, and the caller fills it. cachetools would be much slower."""
    return []


def id_of(text: bytes) -> bytes:
    return urlsafe_b64encode(hashlib.sha256(text).digest()[:12])
