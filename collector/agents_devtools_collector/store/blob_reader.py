"""Read the blobs that a recording carries.

A file may be damaged, filtered, unredacted or from a stranger, so its ids are not trusted. Each
blob is stored under the hash of what we keep of it, and its missing parts are marked.
"""

import contextlib
import re
import zlib
from base64 import b64decode
from collections.abc import Callable

from msgspec import DecodeError, Raw, Struct, json

from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.entries import event_of
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_collector.store.references import (
    LARGEST_BYTES,
    MISSING,
    REFERENCE,
    STRING,
    TOKEN,
    escaped,
    reference,
)
from agents_devtools_protocol import NO_TIME, Envelope
from agents_devtools_protocol.values import CONTENT

_DEEPEST = 120
_LACKING = "parts of long values are missing"
_OPENERS = {b"*": ord("["), b"~": ord('"')}
_WHOLE_TOKEN = re.compile(rb'(?<!\\)"\$([=*])([\w-]{16})"')
_NAMED = re.compile(rb'(?<!\\)("[^"\\]{1,200}"\s*:\s*)' + REFERENCE.pattern)
# A script may have rewritten a reference, with its keys swapped or its size as a float or a string.
_SIZE, _ID = rb'"bytes"\s*:\s*"?[\d.]{1,14}"?', rb'"\$piece"\s*:\s*"([\w-]{16})"'
_RESPELT = re.compile(rb"\{\s*(?:%b\s*,\s*%b|%b\s*,\s*%b)\s*\}" % (_ID, _SIZE, _SIZE, _ID))
_CONTENT = {b'"%b":' % name.encode() for name in CONTENT}
_LIKE_A_SECRET = b'"q7Zx2LmV9pTk4RwB"'
_MASKED = re.compile(rb'\{("\$[=*][\w-]{16}"):null\}')


class _Carried(Struct, array_like=True, gc=False):
    id: str
    value: Raw
    encoding: str | None = None


_decode = json.Decoder(_Carried).decode
_check = json.Decoder(Raw).decode


class BlobReader:
    def __init__(self, blobs: BlobStore, clean: Callable[[bytes], bytes]) -> None:
        self._blobs = blobs
        self._clean = clean
        self._renamed: dict[bytes, bytes] = {}
        self._latest: Envelope | None = None
        self._lacking: dict[str | None, tuple[float, float]] = {}  # a time range for each sender

    def losses(self) -> list[LossReport]:
        """Report the blobs that were found missing since the last call."""
        if not self._lacking:
            return []
        lacking, self._lacking = self._lacking, {}
        return [
            LossReport(
                type="devtools:missing",
                reasons={_LACKING: None},
                sender=sender,
                since=since - 0.001,
                until=until + 0.001,
            )
            for sender, (since, until) in lacking.items()
        ]

    def note_a_loss(self, envelope: Envelope | None) -> None:
        sender = envelope.sender if envelope else None
        ms = event_of(envelope).timestamp if envelope else NO_TIME + 1
        since, until = self._lacking.get(sender, (ms, ms))
        self._lacking[sender] = min(since, ms), max(until, ms)

    def take_blobs(self, envelope: Envelope) -> None:
        self._latest = envelope
        if envelope.blobs:
            self.take(envelope.blobs)
            envelope.blobs = []

    def take(self, carried: list[Raw]) -> None:
        for raw in carried:
            # An invalid blob is skipped, so every reference to it is marked as missing.
            with contextlib.suppress(DecodeError, RecursionError, ValueError, zlib.error):
                self._take(_decode(raw))

    def resolved(self, payload: Raw) -> bytes:
        """Return the payload with its references pointing to our own blobs."""
        plain = _RESPELT.sub(lambda found: reference(found[1] or found[2], 0), bytes(payload))
        return REFERENCE.sub(self._reference, _NAMED.sub(self._unless_secret, plain))

    def _unless_secret(self, member: re.Match[bytes]) -> bytes:
        """Redact a reference by its attribute's name, which the blob itself does not hold."""
        probe = member[1] + _LIKE_A_SECRET
        is_secret = member[1] not in _CONTENT and (cleaned := self._clean(probe)) != probe
        shape = self._blobs.shape(self._renamed.get(member[2], member[2]))
        return cleaned if is_secret and shape and shape.opener == ord('"') else member[0]

    def _take(self, blob: _Carried) -> None:
        if blob.encoding is None:
            text = bytes(blob.value)
        else:
            deflated = b64decode(json.decode(blob.value, type=str))
            text = zlib.decompressobj().decompress(deflated, LARGEST_BYTES).decode().encode()
        text = TOKEN.sub(self._token, json.format(text, indent=-1))
        shape = self._blobs.measure(text)
        if shape.size > LARGEST_BYTES or shape.depth > _DEEPEST or text == b"[]":
            return
        if shape.depth > 1 and not _has_its_tokens_in_place(text):
            return
        if self._clean(text) != text:
            text = self._redacted(text)
        is_deflated = blob.encoding is not None and shape.depth == 1
        ours, theirs = self._blobs.put(text, deflate=is_deflated), blob.id.encode()
        if ours == theirs:
            self._renamed.pop(theirs, None)
        else:
            self._renamed[theirs] = ours

    def _redacted(self, text: bytes) -> bytes:
        """Redact a blob. Strings are inlined beside their names; other tokens hide as keys."""

        def shown(string: re.Match[bytes]) -> bytes:
            if whole := _WHOLE_TOKEN.fullmatch(string[0]):
                shape = self._blobs.shape(whole[2])
                if whole[1] == b"*" or not shape or shape.opener != ord('"'):
                    return b"{%b:null}" % string[0]
            return Expander(self._blobs).built(string[0])

        def hidden(string: re.Match[bytes]) -> bytes:
            return string[0] if _MASKED.match(cleaned, string.start() - 1) else escaped(string[0])

        cleaned = self._clean(STRING.sub(shown, text))
        return _MASKED.sub(rb"\1", STRING.sub(hidden, cleaned))

    def _token(self, found: re.Match[bytes]) -> bytes:
        kind, blob_id = found[1], self._renamed.get(found[2], found[2])
        shape = self._blobs.shape(blob_id)
        if shape is None or shape.opener != _OPENERS.get(kind, shape.opener):
            return self._missing()
        return b"$" + kind + blob_id

    def _reference(self, found: re.Match[bytes]) -> bytes:
        blob_id = self._renamed.get(found[1], found[1])
        shape = self._blobs.shape(blob_id)
        return reference(blob_id, shape.size) if shape else b'"%b"' % self._missing()

    def _missing(self) -> bytes:
        self.note_a_loss(self._latest)
        return MISSING


def _has_its_tokens_in_place(text: bytes) -> bool:
    """Return whether the text stays JSON once its tokens are expanded. May raise DecodeError."""
    tried = _WHOLE_TOKEN.sub(lambda found: b"0,0" if found[1] == b"*" else b"0", text)
    _check(tried)
    return all(kind == b"~" for kind, _ in TOKEN.findall(tried))
