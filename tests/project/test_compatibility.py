"""What users stored with a release opens whole in every later one.

The files in `released/` are never rewritten. A release may add a file beside them.
"""

import gzip
import json
from pathlib import Path

import pytest

from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.packing import Packer

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.rows.json")), ids=lambda path: path.name)
def test_a_recording_of_that_release_gives_the_same_rows(load, path):
    data = load(path.with_name(path.name.replace(".rows.json", ".ndjson.gz")))
    assert data.skipped.count == 0
    for sql, rows in json.loads(path.read_bytes()).items():
        assert data.rows(sql) == rows, sql


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.archive")), ids=lambda path: path.name)
def test_an_archive_of_that_release_holds_the_events_of_its_recording(path):
    def events(source, agents):
        inputs, blobs = (
            Inputs.from_paths((str(source),), Selection(1e12, None, agents)),
            BlobStore(),
        )
        lines = b"".join(segment.lines for segment in inputs.segments(Packer(blobs))).splitlines()
        found = (json.loads(Expander(blobs).line(line))["event"] for line in lines)
        # An archive keeps times to the microsecond, and a recording as they were sent.
        rounded = (one | {"timestamp": round(one["timestamp"])} for one in found)
        return sorted(json.dumps(one, sort_keys=True) for one in rounded)

    for agents in ((), ("ShopAssistant", "python")):
        assert events(path, agents) == events(path.with_suffix(".ndjson.gz"), agents) != []


def test_a_recording_with_shared_blobs_gives_its_events_whole(load):
    data = load(RELEASED / "pieces.ndjson")
    with gzip.open(RELEASED / "pieces.payloads.json.gz") as expected:
        assert data.column("select payload from events order by seq") == json.load(expected)


def test_a_file_of_calls_holds_the_calls_of_its_recording(load):
    calls = "select request, output from spans where kind = 'llm' order by first_seq"
    expected = load(RELEASED / "0.2.0.ndjson.gz").rows(calls)
    assert load(RELEASED / "0.2.0.calls.json").rows(calls) == expected != []
