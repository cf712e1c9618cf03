"""How a recording refers to the blobs that its events share. See docs/events.md."""

import re

from msgspec import Raw, Struct, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.lenient_json import decode_json

# Stands in a payload for a whole value.
REFERENCE = re.compile(rb'\{\s*"\$piece"\s*:\s*"([\w-]{16})"\s*,\s*"bytes"\s*:\s*(\d{1,12})\s*\}')
# Stands inside a blob for a value (=), for some items of a list (*) or for part of a string (~).
TOKEN = re.compile(rb'\$(~|(?<="\$)[=*](?=.{16}"))([\w-]{16})')
WHOLE_TOKEN = re.compile(rb'"\$([=*])([\w-]{16})"').fullmatch
STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"')
MISSING = "…(missing from the recording)".encode()
LARGEST_BYTES = limits.HISTORY_BYTES + limits.EVENT_BYTES

# In memory every packed line ends like this. In a file, the list holds the blobs that are new.
PACKED_END = b',"$pieces":[]}'

_LOOKS_LIKE_A_TOKEN = re.compile(rb"\$(?=[=*~][\w-]{16})")
_ESCAPED = re.compile(rb"(\\\\)|\\u0024")


class _LineWithBlobs(Struct, gc=False, rename={"blobs": "$pieces"}):
    blobs: Raw = Raw()


_decode_line = json.Decoder(_LineWithBlobs).decode


def reference(blob_id: bytes, size: int) -> bytes:
    return b'{"$piece":"%b","bytes":%d}' % (blob_id, size)


def token(kind: bytes, blob_id: bytes) -> bytes:
    return b"$~" + blob_id if kind == b"~" else b'"$%b%b"' % (kind, blob_id)


def canonical(text: bytes | Raw) -> bytes:
    """The same JSON with no spaces and no needless escapes, as DuckDB would write it. Numbers keep
    their digits."""
    compact = json.format(text, indent=-1)
    if b"\\u" not in compact and b"\\/" not in compact:
        return compact
    return STRING.sub(lambda string: json.encode(decode_json(string[0])), compact)


def escaped(text: bytes) -> bytes:
    """The same JSON, spelt so that none of a user's text is taken for a token."""
    return _LOOKS_LIKE_A_TOKEN.sub(rb"\\u0024", text) if b"$" in text else text


def unescaped(text: bytes) -> bytes:
    return _ESCAPED.sub(lambda found: found[1] or b"$", text) if b"\\u0024" in text else text


def whole_size(line: bytes) -> int:
    """About how long the line is with its values inline."""
    if not line.endswith(PACKED_END):
        return len(line)
    return len(line) + sum(int(size) for _, size in REFERENCE.findall(line))


def has_blobs(lines: bytes) -> bool:
    return b"$" in lines and b',"$pieces":[' in lines  # one byte is found ten times as fast


def without_blobs(lines: bytes) -> bytes:
    """Lines of our own log, as they were in memory."""
    if not has_blobs(lines):
        return lines
    return b"\n".join(map(_without_blobs, lines.split(b"\n")))


def _without_blobs(line: bytes) -> bytes:
    if line.endswith(b"]]}") and (blobs := _decode_line(line).blobs):
        return line[: -len(blobs) - 1] + b"[]}"
    return line
