"""A full disk, a gap and a missing blob each show once, and nothing else is taken for a loss."""

import json
import os
import resource
import socket
import sys

import pytest

from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.cli.data import indexed
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.packing import Packer
from tests.support import T0, cli, event, span, wait_for

LOSSES = "select place, events from losses order by all"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")


def query(sql, path):
    with indexed(Inputs.from_paths((str(path),)), Settings()) as index:
        return [
            [json.loads(bytes(cell)) for cell in row] for row in LocalData(index).query(sql).rows
        ]


def missing(*paths, selection=EVERYTHING):
    """The reasons of the gaps that reading these files reports."""
    segments = Inputs.from_paths(tuple(map(str, paths)), selection).segments(Packer(BlobStore()))
    events = [
        json.loads(line)["event"] for segment in segments for line in segment.lines.splitlines()
    ]
    return [one["payload"]["reasons"] for one in events if one["type"] == "devtools:missing"]


def post(collector, *events, **batch):
    body = {"v": 1, "events": [{"channel": "c", "event": one} for one in events]} | batch
    return collector.request("POST", "/ingest", body)[0]


@pytest.fixture
def recording_to(start_collector):
    # With a limit on file size, Python would leave cut bytecode files behind.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return lambda path: start_collector("--record", path, env=environment)


def allow(collector, size):
    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.slow
@on_linux
def test_what_a_full_disk_refused_outlasts_a_kill_until_it_is_delivered(recording_to, tmp_path):
    collector = recording_to(path := tmp_path / "s.ndjson")
    started = event("span:start", 10, spanId="cut", runId="cut")
    collector.send(span("whole", run="whole"), started, sender="a", first=0)
    allow(collector, path.stat().st_size)
    rest = event("x", 11), span("cut", run="cut", at=10, took=5)
    for _ in range(2):
        assert post(collector, *rest, sender="a", first=2) == 503
        assert post(collector, event("unnumbered")) == 503
    runs = "select run_id, status, incomplete from runs order by all"
    for ask in (collector.rows, lambda sql: collector.kill() or query(sql, path)):
        assert ask(LOSSES) == [["refused", 1], ["refused", 2]]
        assert ask(runs) == [["cut", "unknown", True], ["whole", "ok", False]]
    collector = recording_to(path)
    assert collector.rows(LOSSES) == [["refused", 1], ["refused", 2]]
    collector.send(*rest, sender="a", first=2)
    assert collector.rows(runs) == [["cut", "ok", False], ["whole", "ok", False]]
    assert query(LOSSES, path) == collector.rows(LOSSES) == [["refused", 1]]


@on_linux
def test_a_run_cut_off_after_it_asked_for_a_tool_is_not_ok(recording_to, tmp_path):
    collector = recording_to(path := tmp_path / "s.ndjson")
    for place, reason in enumerate(["stop", "tool_calls"]):
        asked = {"kind": "llm", "input": [{"role": "user", "content": reason}]}
        start = event("span:start", place * 10, spanId=reason, runId=reason, **asked)
        tool = {"type": "tool_call", "id": "1", "name": "lookup", "arguments": {}}
        answer = [{"role": "assistant", "content": [tool] if place else "done"}]
        end = span(reason, None, place * 10, run=reason, kind="llm", output=answer)
        end["payload"]["attributes"] = {"finish_reason": reason}
        collector.send(start, end, sender="a", first=place * 2)
    allow(collector, path.stat().st_size)
    assert post(collector, event("x", 50), sender="a", first=4) == 503
    collector.kill()
    runs = query("select input, status, incomplete from runs order by all", path)
    assert runs == [["stop", "ok", False], ["tool_calls", "unknown", True]]


@on_linux
def test_refusals_that_were_delivered_later_are_no_loss(recording_to, tmp_path):
    collector = recording_to(path := tmp_path / "s.ndjson")
    allow(collector, path.stat().st_size)
    for status in (503, 204):
        assert post(collector, event("x"), sender="a", first=0, queued=3) == status
        assert post(collector, event("unnumbered")) == status
        allow(collector, resource.RLIM_INFINITY)
    collector.send(event("fewer than it expected"), sender="a", first=1)
    assert query(LOSSES, path) == collector.rows(LOSSES) == []
    assert "unwritten" not in path.read_text()


@pytest.mark.slow
@on_linux
def test_a_full_disk_counts_for_more_senders_than_the_header_can_name(recording_to, tmp_path):
    collector = recording_to(path := tmp_path / "s.ndjson")
    allow(collector, path.stat().st_size)
    for number in range(30):
        assert post(collector, event("x"), event("y"), sender=f"s{number}", first=0) == 503
    collector.stop()
    total = "select sum(events) from losses"
    assert query(total, path) == [[60]]
    recording_to(path).stop()
    assert query(total, path) == [[60]]


@pytest.mark.slow
def test_a_gap_in_a_counter_counts_once_live_in_the_file_and_over_restarts(recording_to, tmp_path):
    collector = recording_to(path := tmp_path / "s.ndjson")
    collector.send(event("span:start", spanId="r", runId="r"), sender="a", first=0)
    for _ in range(2):
        collector.send(span("r", run="r", took=9), sender="a", first=4)
    collector.send(event("began at another collector"), sender="b", first=70)
    assert post(collector, event("x"), {"no": "type"}, sender="c", first=0) == 200
    assert post(collector, {"no": "type"}, event("x"), {"no": "type"}, sender="c", first=2) == 200
    assert post(collector, *[event("x")] * 5001, sender="b", first=71) == 413
    dropped = event("devtools:dropped", count=5001, reasons={"refused with status 413": 5001})
    collector.send(dropped, sender="b", first=5072)
    gaps = "select sender, events from losses where place = 'missing' order by seq"
    assert collector.rows(gaps) == [["a", 3]]
    assert collector.rows("select status, incomplete from runs") == [["ok", True]]
    collector.kill()
    collector = recording_to(path)
    collector.send(event("x"), sender="c", first=5)
    collector.send(event("x"), sender="a", first=7)
    assert collector.rows(gaps) == query(gaps, path) == [["a", 3], ["a", 2]]


def test_a_sender_that_dies_with_events_waiting_is_counted(collector):
    collector.send(event("x"), sender="a", first=0, held=True, queued=7)
    with socket.create_connection(("127.0.0.1", collector.port)) as cut:
        head = b"POST /ingest HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n"
        cut.sendall(head + b'{"v":1,"sender":"b","first":0,"events":[')
        wait_for(lambda: collector.rows(LOSSES) == [["client", 7]])
    wait_for(lambda: collector.rows(LOSSES) == [["client", 1], ["client", 7]])


@pytest.fixture
def lines():
    """A recording's header, and eight events: of two senders in turn, and then of none."""
    made = [{"v": 1, "kind": "session", "createdAt": T0, "tool": "test"}]
    for place in range(8):
        sender = "ab"[place % 2]
        made.append(
            {"v": 1, "seq": place + 1, "receivedAt": T0 + place, "channel": "c"}
            | {"event": event("x", place, agent=sender)}
            | ({"sender": sender, "counter": place // 2} if place < 6 else {})
        )
    return [json.dumps(line) + "\n" for line in made]


def written(folder, lines):
    (path := folder / "file.ndjson").write_text("".join(lines))
    return path


REMOVED, UNREADABLE = "lines removed from the file", "unreadable lines"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda lines: lines, []),
        (lambda lines: lines[:3] + lines[4:], [{REMOVED: 1}]),
        (lambda lines: lines[:1] + lines[3:], [{REMOVED: 2}]),
        (lambda lines: lines[:4] + lines[8:], [{REMOVED: 4}]),
        (lambda lines: [*lines[:3], lines[3][:40] + "\n", *lines[4:]], [{UNREADABLE: 1}]),
        (lambda lines: [*lines[:8], lines[8][:40]], [{UNREADABLE: 1}]),
        (lambda lines: lines[1:3] + lines[4:], [{"a gap in a sender's counter": 1}]),
        (lambda lines: [*lines[:3], "a stray line\n", *lines[3:]], []),
        (lambda lines: ["```ndjson\n", *lines, "```\n"], []),
        (lambda lines: [*lines[:8], "\0" * 40], [{UNREADABLE: 1}]),
        (lambda lines: [*lines[:3], lines[3][:40] + "\n", lines[0], *lines[3:]], []),
        (lambda lines: lines[:1] + lines[:0:-1], []),
        (lambda lines: lines + lines, []),
    ],
    ids=[
        "whole",
        "cut",
        "head",
        "tail",
        "damaged",
        "torn",
        "headless",
        "stray",
        "fenced",
        "zeroed",
        "resent",
        "reversed",
        "twice",
    ],
)
def test_lines_that_a_recording_lacks(tmp_path, lines, change, expected):
    assert missing(written(tmp_path, change(lines))) == expected


@pytest.mark.slow
def test_a_selection_is_no_gap_and_an_export_keeps_one(tmp_path, lines, recording_to):
    path, part = written(tmp_path, lines), tmp_path / "part.ndjson"
    assert missing(path, selection=Selection(T0 + 2, T0 + 7, ("a",))) == []
    assert cli("export", path, "--agent", "b", "-o", part).returncode == 0
    assert missing(part) == []
    written(tmp_path, lines[:3] + lines[4:])
    assert cli("export", path, "--no-content", "-o", part).returncode == 0
    assert missing(part) == [{REMOVED: 1}]
    assert "The data lacks 1 event (lines removed from the file)." in cli("check", part).stdout
    collector = recording_to(path)
    assert collector.rows(LOSSES) == [["missing", 1]]
    assert missing(path) == [{REMOVED: 1}]


def test_a_missing_blob(recording_to, tmp_path):
    collector = recording_to(path := tmp_path / "s.ndjson")
    collector.send(span("a", run="a", input="long " * 500), span("b", run="b", at=5))
    collector.stop()
    assert missing(path) == []
    header, first, second = path.read_text().splitlines()
    path.write_text("\n".join([header, json.dumps(json.loads(first) | {"$pieces": []}), second]))
    assert query(LOSSES, path) == [["missing", None]]
    assert query("select run_id from runs where incomplete", path) == [["a"]]
