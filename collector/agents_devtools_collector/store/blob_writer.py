"""Make a file self-contained: each blob is written with the first line that needs it."""

from base64 import b64encode
from collections.abc import Iterator

from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.references import PACKED_END, REFERENCE, TOKEN

_MOST_REMEMBERED = 500_000


class BlobWriter:
    """Adds blobs to the lines of one file, which must come in order."""

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        self._written: set[bytes] = set()

    def lines(self, lines: bytes) -> Iterator[bytes]:
        """Yield the lines with their blobs added. No chunk has more than one line's blobs."""
        done = 0
        while (end := lines.find(PACKED_END + b"\n", done)) >= 0:
            end += len(PACKED_END)
            line = lines[lines.rfind(b"\n", 0, end) + 1 : end]
            yield b"%b[%b]}\n" % (lines[done : end - len(b"[]}")], b",".join(self.needed_by(line)))
            done = end + 1
        if done < len(lines):
            yield lines[done:]

    def needed_by(self, text: bytes) -> Iterator[bytes]:
        """Yield the blobs that `text` needs and the file lacks, each after those it refers to."""
        if len(self._written) > _MOST_REMEMBERED:
            self._written.clear()
        for blob_id, _ in REFERENCE.findall(text):
            yield from self._with_its_own(blob_id)

    def _with_its_own(self, blob_id: bytes) -> Iterator[bytes]:
        if blob_id in self._written or (stored := self._blobs.stored(blob_id)) is None:
            return
        self._written.add(blob_id)
        content, is_deflated = stored
        if is_deflated:
            yield b'["%b","%b","zlib"]' % (blob_id, b64encode(content))
            return
        for _, inner in TOKEN.findall(content):
            yield from self._with_its_own(inner)
        yield b'["%b",%b]' % (blob_id, content)
