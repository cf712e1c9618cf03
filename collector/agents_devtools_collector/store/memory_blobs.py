"""Hold the blobs of a few logs in memory, until a dataset's store takes them all at once."""

import zlib

from agents_devtools_collector.store.blobs import BlobRow, BlobStore, Shape, id_of


class MemoryBlobs(BlobStore):
    """Only for packing, and for one thread."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[bytes, BlobRow] = {}

    def put(self, text: bytes, *, deflate: bool = False) -> bytes:
        if (blob_id := id_of(text)) not in self.rows:
            shape, content = self.measure(text), zlib.compress(text) if deflate else text
            self.rows[blob_id] = blob_id, shape.size, shape.depth, shape.opener, deflate, content
        return blob_id

    def put_rows(self, rows: list[BlobRow]) -> None:
        self.rows |= {row[0]: row for row in rows}

    def shape(self, blob_id: bytes) -> Shape | None:
        return Shape(*row[1:4]) if (row := self.rows.get(blob_id)) else None

    def stored(self, blob_id: bytes) -> tuple[bytes, bool] | None:
        return (row[5], row[4]) if (row := self.rows.get(blob_id)) else None
