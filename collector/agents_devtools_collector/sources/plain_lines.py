"""The quick way through a recording: lines that are whole envelopes, each decoded in one call."""

import contextlib

import msgspec

from agents_devtools_collector.sources.documents import Lines
from agents_devtools_collector.store.entries import BadEntry, check_size
from agents_devtools_protocol import Envelope, limits

_decode_envelope = msgspec.json.Decoder(Envelope).decode
_decode_envelopes = msgspec.json.Decoder(Envelope).decode_lines
_BLOCK_CHARACTERS = 64 * 1024
_SURELY_FITS = limits.EVENT_BYTES // 4  # characters


def plain_envelope(line: str) -> Envelope | None:
    try:
        envelope = _decode_envelope(line)
        if len(line) >= _SURELY_FITS:
            check_size(envelope.event, len(envelope.event.payload))
    except (msgspec.DecodeError, RecursionError, BadEntry):
        return None
    return envelope


def plain_block(lines: Lines) -> list[Envelope]:
    """Decode the next block in one call. If a line is no plain envelope, put the block back."""
    block = lines.take_block(_BLOCK_CHARACTERS)
    if len(block) < _SURELY_FITS:
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            return _decode_envelopes(block)
    lines.put_back(block)
    return []
