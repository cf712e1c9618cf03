"""Make a file stand alone: the first of its lines that needs a blob carries it."""

from base64 import b64encode
from collections.abc import Iterator

from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.references import PACKED_END, REFERENCE, TOKEN

_MOST_REMEMBERED = 500_000


class BlobWriter:
    """For the lines of one file, in their order."""

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        self._written: set[bytes] = set()

    def lines(self, lines: bytes) -> Iterator[bytes]:
        """The same whole lines, in parts of which none has more than one line's blobs."""
        done = 0
        while (end := lines.find(PACKED_END + b"\n", done)) >= 0:
            end += len(PACKED_END)
            line = lines[lines.rfind(b"\n", 0, end) + 1 : end]
            yield b"%b[%b]}\n" % (lines[done : end - len(b"[]}")], b",".join(self.needed_by(line)))
            done = end + 1
        if done < len(lines):
            yield lines[done:]

    def needed_by(self, text: bytes) -> Iterator[bytes]:
        """The blobs that have not been given yet, each after those that it refers to."""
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
