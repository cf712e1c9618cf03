"""Hold the blobs of a few logs in memory, until a dataset's store takes them all at once."""

from agents_devtools_collector.store.blobs import BlobRow, BlobStore


class MemoryBlobs(BlobStore):
    """Only for packing, and for one thread. All of its blobs stay in `waiting`."""

    def put_rows(self, rows: list[BlobRow]) -> None:
        self.waiting |= {row[0]: row for row in rows}

    def _write_waiting(self) -> None:
        pass
