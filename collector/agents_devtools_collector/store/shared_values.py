"""Values that a reader knows to be shared, such as a log's messages, on their way to the store.

An event holds a stand-in for each. The packer redacts and stores a value when it is first used.
"""

from collections.abc import Callable, Iterable
from secrets import token_hex

from msgspec import Raw, Struct, json

from agents_devtools_collector.store.blobs import BlobRow, BlobStore, id_of
from agents_devtools_collector.store.references import LARGEST_BYTES, MISSING, escaped, token
from agents_devtools_protocol.lenient_json import raw_members

_STAND_IN = b'"%b"' % token_hex(12).encode()  # random, so that no file holds it
STAND_IN = Raw(_STAND_IN)


class Shared(Struct, eq=False, gc=False):
    """JSON text, whose member `content` may be its one part; or, with no text, a list of parts."""

    text: bytes = b""
    parts: "tuple[Shared, ...]" = ()
    height: int = 0  # above 0 for a list whose items are spliced into the list that holds it
    entry: bytes = b""  # how another blob spells it, once it is stored
    size: int = 0
    depth: int = 0
    is_lacking: bool = False  # it, or a part of it, was too large to keep


class Unstored(list[Raw]):
    """An envelope's `blobs`: it carries none, but has a stand-in for each of `values`, in order."""

    __slots__ = ("values",)

    def __init__(self, values: list[Shared]) -> None:
        self.values = values


def store(values: Iterable[Shared], blobs: BlobStore, clean: Callable[[bytes], bytes]) -> None:
    """Redact all that is new in one pass, and store it in another."""
    new: dict[Shared, None] = {}
    _find_new(values, new)
    texts = iter(escaped(clean(b"\n".join([one.text for one in new if one.text]))).split(b"\n"))
    rows: list[BlobRow] = []
    for one in new:
        if not one.text:
            text = b"[%b]" % b",".join([part.entry for part in one.parts])
        elif one.parts:
            text = json.encode(raw_members(next(texts)) | {"content": Raw(one.parts[0].entry)})
        else:
            text = next(texts)
        size, depth = len(text), 0
        for part in one.parts:
            size += part.size
            depth = part.depth if part.depth > depth else depth
            one.is_lacking |= part.is_lacking
        one.parts = ()  # so that a long history does not keep its texts in memory
        if size > LARGEST_BYTES:
            one.entry, one.is_lacking = b'"%b"' % MISSING, True
            continue
        rows.append((blob_id := id_of(text), size, depth + 1, text[0], False, text))
        one.entry = token(b"*" if one.height else b"=", blob_id)
        one.size, one.depth = size, depth + 1
    blobs.put_rows(rows)


def filled(payload: bytes, spelt: Iterable[bytes]) -> bytes:
    """The payload with these in the places of its stand-ins."""
    for one in spelt:
        payload = payload.replace(_STAND_IN, one, 1)
    return payload


def _find_new(values: Iterable[Shared], new: dict[Shared, None]) -> None:
    for one in values:
        if not one.entry and one not in new:
            if one.parts:
                _find_new(one.parts, new)
            new[one] = None
