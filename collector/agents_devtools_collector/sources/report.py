"""The recording inside an HTML report: gzipped, in base64, between two marks."""

import base64
import io
from collections.abc import Iterator
from typing import BinaryIO, TextIO

_START = '<template id="agents-devtools-recording">'
_BYTES_A_LINE = 3 * 1024


def embedded(packed: BinaryIO) -> Iterator[bytes]:
    """The HTML that holds a gzipped recording."""
    yield f"{_START}\n".encode()
    while piece := packed.read(_BYTES_A_LINE):
        yield base64.b64encode(piece) + b"\n"
    yield b"</template>\n"


def extracted(page: TextIO) -> io.BytesIO | None:
    """The gzipped recording, as far as it is undamaged; None if the page holds none."""
    # The report escapes every `<` in users' text, so none of it can pass for the mark.
    if not any(line.strip() == _START for line in page):
        return None
    packed = io.BytesIO()
    for line in page:
        try:
            packed.write(base64.b64decode(line.strip(), validate=True))
        except ValueError:  # the closing mark, or damage, which gzip then reports
            break
    packed.seek(0)
    return packed
