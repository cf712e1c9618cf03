"""Fuzz a parser with atheris: `python -m tests.reliability.fuzz TARGET [libFuzzer flags]`.

Whatever comes in, a parser may only refuse it with InputError, or give lines of strict JSON.
"""

import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

from tests.support import CAPTURES, strict_json


def check(lines):
    for line in lines.split(b"\n")[:-1]:
        with contextlib.suppress(RecursionError):
            json.dumps(strict_json(line.decode()), ensure_ascii=False).encode()


def targets():
    from agents_devtools_collector.recording.chunks import encode_lines, numbered
    from agents_devtools_collector.recording.expanding import Expander
    from agents_devtools_collector.recording.packing import Packer
    from agents_devtools_collector.recording.pieces import Pieces
    from agents_devtools_collector.recording.redaction import Redactor
    from agents_devtools_collector.sources.files import Skipped, read_file
    from agents_devtools_collector.sources.ingest import read_batch
    from agents_devtools_collector.web.otlp import _read

    redactor = Redactor()

    def files(data):
        packer = Packer(Pieces(), redactor)
        for chunk in numbered(read_file(io.BytesIO(data), "input", Skipped()), packer):
            for line in chunk.lines.split(b"\n")[:-1]:
                check(Expander(packer.pieces).line(line) + b"\n")

    def otlp(data):
        is_protobuf = not data.startswith(b"{")
        for signal in ("traces", "logs"):
            check(encode_lines(_read(data, signal, is_protobuf).envelopes))

    def redaction(data):
        text = data.decode(errors="replace")
        check(redactor.clean(json.dumps({text[:20]: text}).encode() + b"\n"))

    def pieces(pattern, size=6000):
        return [path.read_bytes()[:size] for path in CAPTURES.glob(pattern)]

    return {
        "files": (files, pieces("cloudflare/*", 1500)),
        "pieces": (
            files,
            [(CAPTURES.parent / "project/released/pieces.ndjson").read_bytes()[:9000]],
        ),
        "ingest": (
            lambda data: check(encode_lines(read_batch(data).envelopes)),
            pieces("*/ingest-*"),
        ),
        "otlp": (otlp, [body for body in pieces("otlp/*/*", 20_000) if len(body) < 20_000]),
        "streams": (files, pieces("*/*.sse")),
        "redaction": (redaction, [b'api_key="a" Bearer sk-a://u:p@h?token=1 Cookie: a=b']),
    }


def attempt(target, data):
    from agents_devtools_collector.base.errors import InputError

    with contextlib.suppress(InputError):
        target(data)


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["agents_devtools_collector"]):
        target, seeds = targets()[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], lambda data: attempt(target, data))
        atheris.Fuzz()
