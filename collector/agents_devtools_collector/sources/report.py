"""The recording inside an HTML report: gzipped, in base64, between two marks."""

import base64
import binascii
import io
from collections.abc import Iterator
from typing import BinaryIO

_START = b'<template id="agents-devtools-recording">'
_END = b"</template>"
_BYTES_A_LINE = 3 * 1024


def is_html(head: bytes) -> bool:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(b"<!doctype html")


def embedded(packed: BinaryIO) -> Iterator[bytes]:
    """The HTML that holds a gzipped recording."""
    yield _START + b"\n"
    while piece := packed.read(_BYTES_A_LINE):
        yield base64.b64encode(piece) + b"\n"
    yield _END + b"\n"


def extracted(page: io.BufferedIOBase) -> io.BytesIO | None:
    """The gzipped recording, as far as it is undamaged; None if the page holds none."""
    # The report escapes every `<` in users' text, so none of it can pass for the mark.
    if not any(line.strip() == _START for line in page):
        return None
    packed = io.BytesIO()
    for line in page:
        try:
            packed.write(base64.b64decode(line.strip(), validate=True))
        except binascii.Error:  # the closing mark, or damage, which gzip then reports
            break
    packed.seek(0)
    return packed
