"""Number envelopes and write them as lines: the one form that the log, ring and index take."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import json

from agents_devtools_collector.store.deltas import Deltas
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.survey import surveyed
from agents_devtools_protocol import VERSION, Envelope, limits

_encoder = json.Encoder()
_FIRST_SEGMENT_BYTES = limits.MIB // 4  # small, so that the first rows show at once
SEGMENT_BYTES = 8 * limits.MIB


class Segment(NamedTuple):
    lines: bytes
    seqs: list[int] | range
    has_unknown_fields: bool = False


def encode_lines(envelopes: list[Envelope]) -> bytes:
    lines = _encoder.encode_lines(envelopes)
    breaks = len(lines) - len(lines.replace(b"\n", b""))  # four times as fast as `count`
    if b"\r" in lines or breaks != len(envelopes):
        # A payload is pretty-printed. In valid JSON a line break is only ever white space.
        flat = (_encoder.encode(one).translate(None, b"\r\n") for one in envelopes)
        return b"\n".join(flat) + b"\n"
    return lines


def halves(lines: bytes) -> list[bytes]:
    """Two parts of whole lines, or one if there is only one line."""
    middle = lines.find(b"\n", len(lines) // 2, -1) + 1 or lines.rfind(b"\n", 0, -1) + 1
    return [lines[:middle], lines[middle:]] if middle else [lines]


def last_seq_in(lines: bytes) -> int:
    start = lines.index(b'"seq":', lines.rfind(b"\n", 0, -1) + 1) + len(b'"seq":')
    return int(lines[start : lines.index(b",", start)])


def numbered(batches: Iterable[list[Envelope]], packer: Packer, seq: int = 0) -> Iterator[Segment]:
    """Make segments of a file's envelopes. Each keeps its seq if that is above the one before."""
    size = 0
    enough = _FIRST_SEGMENT_BYTES
    parts, seqs, has_unknown = [], [], False
    for envelopes in Deltas(packer.redactor).of_files(batches) if packer.redactor else batches:
        for envelope in envelopes:
            recorded = envelope.seq
            seq = recorded if recorded is not None and recorded > seq else seq + 1
            envelope.v, envelope.seq = VERSION, seq
            seqs.append(seq)
        survey = surveyed(envelopes)
        has_unknown = has_unknown or survey.has_unknown_fields
        size -= packer.blobs.added_bytes
        packer.pack(survey)
        parts.append(encode_lines(envelopes))
        size += packer.blobs.added_bytes + len(parts[-1])
        if seqs and size >= enough:
            yield Segment(packer.clean(b"".join(parts)), seqs, has_unknown)
            parts, seqs, size, has_unknown = [], [], 0, False
            enough = min(enough * 4, SEGMENT_BYTES)
    if seqs:
        yield Segment(packer.clean(b"".join(parts)), seqs, has_unknown)
