"""Turn a recorded reply back into the chunks that it arrived in. `wire/body.py` is the reverse."""

import struct
from base64 import b64encode
from itertools import zip_longest
from typing import Any
from zlib import crc32

from msgspec import json

from agents_devtools_protocol.values import Object, as_object, as_text
from agents_devtools_protocol.wire.sse import BARE


def chunks_of(reply: Object) -> list[bytes]:
    """Return one chunk for each frame of a stream, or a single chunk for a plain body."""
    if not isinstance(frames := reply.get("frames"), list):
        return [json.encode(reply["body"]) if "body" in reply else _text(reply.get("text"))]
    framed = {"lines": _line, "eventstream": _message}.get(as_text(reply.get("framing")), _event)
    names = reply["names"][: len(frames)] if isinstance(reply.get("names"), list) else []
    return [framed(as_text(name), value) for name, value in zip_longest(names, frames)]


def _text(value: Any) -> bytes:
    return as_text(value).encode(errors="replace")


def _line(_name: str, value: Any) -> bytes:
    return _text(value) + b"\n"


def _event(name: str, value: Any) -> bytes:
    if name == BARE:
        return _text(value) + b"\n\n"
    lines = [b"event: " + _text(name)] * bool(name)
    return b"\n".join([*lines, *(b"data: " + one for one in _text(value).split(b"\n")), b"\n"])


def _message(name: str, value: Any) -> bytes:
    """Encode one message of Amazon's event stream."""
    headers = {":message-type": "event", ":event-type": name, ":content-type": "application/json"}
    if name == "chunk":
        payload = json.encode({"bytes": b64encode(_text(value)).decode()})
    elif name in as_object(value):
        payload = _text(value[name])
    else:
        headers = {":message-type": "exception", ":exception-type": name}
        payload = _text(as_object(value).get("error"))
    block = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(_text(one))) + _text(one)
        for key, one in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(block) + len(payload), len(block))
    message = prelude + crc32(prelude).to_bytes(4) + block + payload
    return message + crc32(message).to_bytes(4)
