"""Translate a few session logs that belong together into lines and blobs, apart from all others."""

from array import array
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.pipeline.file_stages import interpreted, selected
from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.sources.log_folders import about_log
from agents_devtools_collector.sources.transcripts.sessions import Sessions
from agents_devtools_collector.store.blobs import BlobRow, MemoryBlobs
from agents_devtools_collector.store.deltas import Deltas
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import encode_lines
from agents_devtools_protocol import VERSION, Envelope


class Translated(NamedTuple):
    lines: bytes  # redacted and packed; each begins `{"v":1,"seq":0,`
    blobs: list[BlobRow]
    keys: bytes  # an array("Q"); logs that share a key must be translated together
    skipped: Skipped


def translate(
    paths: list[Path],
    redactor: Redactor | None,
    selection: Selection = EVERYTHING,
    growing: Collection[Path] = (),
) -> Translated:
    """Files that are no logs, or are gone, are passed over. Raises InputError."""
    packer, skipped, sessions = Packer(blobs := MemoryBlobs(), redactor), Skipped(), Sessions()

    def batches() -> Iterator[list[Envelope]]:
        for path in _in_order(paths):
            with unless_gone(path), path.open("rb") as stream:
                is_growing = path in growing
                yield from read_file(stream, str(path), skipped, sessions, is_growing=is_growing)
            yield [report.as_envelope() for report in packer.blob_reader.losses()]
        yield sessions.finish()

    parts = []
    events = interpreted(selected(batches(), selection, packer.blob_reader))
    for envelopes in Deltas(redactor).of_files(events) if redactor else events:
        for envelope in envelopes:
            envelope.v, envelope.seq = VERSION, 0
        packer.pack(envelopes)
        parts.append(encode_lines(envelopes))
    keys = array("Q", sorted(xxh3_64_intdigest(key.encode()) for key in sessions.ties()))
    return Translated(
        packer.clean(b"".join(parts)), [*blobs.waiting.values()], keys.tobytes(), skipped
    )


def _in_order(paths: list[Path]) -> list[Path]:
    began = {}
    for path in paths:
        with unless_gone(path):
            if start := about_log(path):
                began[path] = start.began
    return sorted(began, key=lambda path: (began[path], len(path.parts), path))


@contextmanager
def unless_gone(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
