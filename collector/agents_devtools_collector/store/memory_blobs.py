"""Hold the blobs of a few logs in memory, until a dataset's store takes them all at once."""

import zlib

from agents_devtools_collector.store.blobs import BlobRow, BlobStore, Shape, id_of


class MemoryBlobs(BlobStore):
    """Only for packing, and for one thread."""

    def __init__(self) -> None:
        super().__init__()
        self._blobs: dict[bytes, tuple[Shape, bytes, bool]] = {}

    def put(self, text: bytes, *, deflate: bool = False) -> bytes:
        if (blob_id := id_of(text)) not in self._blobs:
            content = zlib.compress(text) if deflate else text
            self._blobs[blob_id] = self.measure(text), content, deflate
        return blob_id

    def shape(self, blob_id: bytes) -> Shape | None:
        return blob[0] if (blob := self._blobs.get(blob_id)) else None

    def stored(self, blob_id: bytes) -> tuple[bytes, bool] | None:
        return blob[1:] if (blob := self._blobs.get(blob_id)) else None

    def rows(self) -> list[BlobRow]:
        return [
            (blob_id, shape.size, shape.depth, shape.opener, is_deflated, content)
            for blob_id, (shape, content, is_deflated) in self._blobs.items()
        ]
