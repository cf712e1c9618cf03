"""Keep long texts out of the index, which holds their start, a marker, and their end.

Equal texts get equal markers, so SQL can cut, join and compare the abridged texts. A marker never
reaches a recording. `sql/macros/blobs.sql` and `sql/load.sql` depend on its form.
"""

import re

from msgspec import json

from agents_devtools_collector.store.blobs import BlobStore

# Unicode reserves the first character for a program's own use.
MARK = "\ufdd0~cut~"
_START_CHARACTERS, _END_CHARACTERS = 2_100, 400

_MARK = MARK.encode()
_IN_TEXT = re.compile(rf"{MARK}([\w-]{{16}}):\d+;")
_IN_JSON = re.compile(rb'"%b=([\w-]{16}):\d+;"(?::0)?|%b([\w-]{16}):\d+;' % (_MARK, _MARK))


class Abridger:
    """Thread-safe."""

    def __init__(self, store: BlobStore | None = None) -> None:
        self.store = store or BlobStore()

    def text(self, text: str) -> str:
        """Abridge a text. It stays whole if it is short, or if the disk fails."""
        if len(text) < 2 * _START_CHARACTERS:
            return text
        middle = json.encode(text[_START_CHARACTERS:-_END_CHARACTERS])[1:-1]
        try:
            marker = f"{MARK}{self.store.put(middle).decode()}:{len(middle)};"
        except OSError:
            return text
        return text[:_START_CHARACTERS] + marker + text[-_END_CHARACTERS:]

    def value(self, value: bytes) -> bytes:
        """Store JSON text, and return a JSON string that stands for it. With `:0` after it, that
        string may stand for several members of an object. Raises OSError."""
        return b'"%b=%b:%d;"' % (_MARK, self.store.put(value), len(value))

    def whole_text(self, text: str) -> str:
        def middle(found: re.Match[str]) -> str:
            stored = self.store.text(found[1].encode())
            return found[0] if stored is None else json.decode(b'"%b"' % stored, type=str)

        return _IN_TEXT.sub(middle, text)

    def whole_json(self, text: bytes) -> bytes:
        if _MARK not in text:
            return text
        return _IN_JSON.sub(lambda found: self.store.text(found[1] or found[2]) or found[0], text)
