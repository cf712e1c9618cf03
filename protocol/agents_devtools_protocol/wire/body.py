"""Parse a reply's body from chunks of any size, whatever its compression and framing."""

import codecs
import struct
import sys
import zlib
from base64 import b64decode
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import DecodeError, Struct, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.values import as_object, decoded
from agents_devtools_protocol.wire.sse import FrameDecoder

_PRELUDE, _CHECKSUM, _STRING = 12, 4, 7  # of Amazon's event stream
_decode = json.Decoder().decode
_TextDecoder = codecs.getincrementaldecoder("utf-8-sig")


class Unreadable(Exception):
    """The reply cannot be parsed. The message is shown to the user with the call."""


class Head(Struct, frozen=True, gc=False):
    status: int
    content_type: str
    encoding: str = ""  # what the chunks are still compressed with


ParsedFrame = tuple[str, Any]  # its name, and its JSON or else its text


class Body:
    """`framing` is `sse`, `lines` or `eventstream` for a stream, and None for a plain body."""

    def __init__(self, head: Head) -> None:
        self.framing: str | None = None
        self._head = head
        self._unpack: Callable[[bytes], bytes] | None = None
        self._unread = bytearray()
        self._size = 0
        self._is_sniffed = False

    def feed(self, chunk: bytes) -> Iterator[ParsedFrame]:
        self._unpack = self._unpack or _unpacker(self._head.encoding.lower())
        chunk = self._unpack(chunk)
        self._size += len(chunk)
        if self._size > limits.REPLY_BYTES:
            raise Unreadable(f"The reply is longer than {limits.REPLY_BYTES // limits.MIB} MiB")
        self._unread += chunk
        if not self._is_sniffed and len(self._unread) > 5:
            self._is_sniffed, self.framing = True, self._sniff()
            if self.framing == "sse":
                self._text, self._sse = _TextDecoder("replace"), FrameDecoder(keeps_errors=True)
        if self.framing == "sse":
            text, self._unread = self._text.decode(self._unread), bytearray()
            for frame in self._sse.feed(text):
                yield frame.event, _value(frame.data)
        elif self.framing == "lines" and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            yield from (("", _value(line)) for line in lines if line.strip())
        elif self.framing == "eventstream":
            yield from self._messages()

    def finish(self) -> Iterator[ParsedFrame]:
        """The last frame of a stream, if it lacks its line break."""
        if self.framing == "sse":
            yield from ((one.event, _value(one.data)) for one in self._sse.finish())
        elif self.framing == "lines" and self._unread.strip():
            yield "", _value(self._unread)

    def whole(self) -> bytes:
        """The whole body, for a reply that is not a stream."""
        return bytes(self._unread)

    def _sniff(self) -> str | None:
        """Servers that copy an API often name the wrong type, so the first bytes count too."""
        start = self._unread[:64].removeprefix(codecs.BOM_UTF8).lstrip()
        kind = self._head.content_type
        if "amazon.eventstream" in kind:
            return "eventstream"
        if "ndjson" in kind:
            return "lines"
        if start.startswith((b"{", b"[")):
            return None
        return "sse" if "event-stream" in kind or start.startswith((b"data:", b"event:")) else None

    def _messages(self) -> Iterator[ParsedFrame]:
        while len(self._unread) >= _PRELUDE:
            size, head_size = struct.unpack_from(">II", self._unread)
            if size < _PRELUDE + head_size + _CHECKSUM:
                raise Unreadable("The event stream is damaged")
            if len(self._unread) < size:
                return
            headers = _headers(self._unread[_PRELUDE : _PRELUDE + head_size])
            value = _value(self._unread[_PRELUDE + head_size : size - _CHECKSUM])
            del self._unread[:size]
            if (name := headers.get(":event-type")) is None:
                yield headers.get(":exception-type", "error"), {"type": "error", "error": value}
            elif name == "chunk":
                yield name, _value(b64decode(as_object(value)["bytes"]))
            else:
                yield name, {name: value}


def _headers(block: bytearray) -> dict[str, str]:
    headers, place = {}, 0
    while place < len(block) and block[(name_end := place + 1 + block[place])] == _STRING:
        end = name_end + 3 + int.from_bytes(block[name_end + 1 : name_end + 3])
        headers[block[place + 1 : name_end].decode()] = block[name_end + 3 : end].decode()
        place = end
    return headers


def _value(data: str | bytes | bytearray) -> Any:
    try:
        return _decode(data)
    except (DecodeError, RecursionError, UnicodeError):
        text = data if isinstance(data, str) else data.decode(errors="replace")
        return text if text == "[DONE]" else decoded(text)


def _unpacker(encoding: str) -> Callable[[bytes], Any]:
    """A client that asked for Brotli or Zstandard has imported a library for it, so use that."""
    if encoding in ("", "identity"):
        return bytes
    if encoding in ("gzip", "x-gzip", "deflate"):
        inflate = zlib.decompressobj(32 + 15).decompress
        return lambda chunk: inflate(chunk, limits.REPLY_BYTES + 1)
    loaded: Any = sys.modules
    unpack: Callable[[bytes], Any]
    if encoding == "br" and (brotli := loaded.get("brotli") or loaded.get("brotlicffi")):
        unpack = brotli.Decompressor().process
    elif encoding == "zstd" and (
        zstd := loaded.get("compression.zstd") or loaded.get("backports.zstd")
    ):
        unpack = zstd.ZstdDecompressor().decompress
    elif encoding == "zstd" and (zstd := loaded.get("zstandard")):
        unpack = zstd.ZstdDecompressor().decompressobj().decompress
    else:
        raise Unreadable(f"The reply is encoded as {encoding[:20]}")
    return lambda chunk: chunk and unpack(chunk)
