import json
import random
import socket
from contextlib import closing

from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.log import Log
from agents_devtools_protocol import limits
from tests.support import capture, cli, event, free_port


def start_fails(*arguments):
    result = cli("--no-open", "--port", 0, "--ui-port", 0, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert "Traceback" not in result.stderr
    return result.stderr


def test_an_acknowledged_event_survives_a_kill_and_seq_goes_on(start_collector, tmp_path):
    path = tmp_path / "session.ndjson"
    first = start_collector("--record", path)
    first.send(event("a"), event("b"))
    first.kill()
    second = start_collector("--record", path)
    second.send(event("c"))
    assert second.rows("select seq, type from events") == [[1, "a"], [2, "b"], [3, "c"]]
    assert len(second.get("/events")["envelopes"]) == 3
    written = [json.loads(line) for line in path.read_text().splitlines()]
    assert [line.get("seq", "header") for line in written] == ["header", 1, 2, "header", 3]


def test_a_batch_sent_again_is_stored_once_even_if_it_was_half_written(start_collector, tmp_path):
    path = tmp_path / "session.ndjson"
    batch = [event("a"), event("b"), event("c")]
    first = start_collector("--record", path)
    for _ in range(2):
        first.send(*batch, sender="s", first=0)
    assert first.get("/health")["total"] == 3
    first.kill()
    path.write_bytes(path.read_bytes()[:-30])
    second = start_collector("--record", path)
    second.send(*batch, sender="s", first=0)
    assert second.column("select type from events") == ["a", "b", "c"]
    assert second.get("/api/status")["skipped"]["count"] == 1


def test_the_typescript_tools_file_is_continued(start_collector, tmp_path):
    path = tmp_path / "old.ndjson"
    path.write_bytes(capture("two-sessions").read_bytes())
    collector = start_collector("--record", path)
    collector.send(event("new"))
    assert collector.column("select seq from events") == list(range(1, 25))


def test_two_collectors_cannot_write_one_file(start_collector, tmp_path):
    path = tmp_path / "session.ndjson"
    start_collector("--record", path)
    assert "another collector is writing it" in start_fails("--record", path)
    assert "A collector is recording" in cli("export", capture("mixed-a"), "-o", path).stderr


def test_an_unusable_record_path_says_what_to_do(tmp_path):
    assert "Create the folder" in start_fails("--record", tmp_path / "missing" / "s.ndjson")
    assert "Is a directory" in start_fails("--record", tmp_path)
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes")
    assert "not a plain v1 recording" in start_fails("--record", notes)
    assert notes.read_text() == "my notes"


def test_a_busy_ingest_port_fails_and_leaves_no_file(collector, tmp_path):
    message = start_fails("--port", collector.port, "--record", tmp_path / "s.ndjson")
    assert f"Port {collector.port} is in use" in message
    assert list(tmp_path.iterdir()) == []


def test_a_busy_ui_port_is_passed_over(start_collector):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        assert port < start_collector(ui_port=port).port <= port + 20


def test_a_private_log_keeps_its_order_between_memory_and_its_file(monkeypatch):
    monkeypatch.setattr(limits, "WAITING_BYTES", 3 * limits.MIB)
    chance, blobs = random.Random(1), BlobStore()
    with closing(Log(None)) as log:
        log.begin_session()
        offset, waiting = log.size, b""
        for number in range(150):
            lines = b"%d%b\n" % (number, b"x" * chance.choice([9, 200_000, 1_200_000])) * 2
            log.append_whole(lines, blobs)
            waiting += lines
            while waiting and (chance.random() < 0.4 or number % 50 == 49):
                taken, offset = log.take_lines(offset, limits.MIB)
                log.forget(offset)
                assert taken.endswith(b"\n")
                assert waiting.startswith(taken)
                waiting = waiting[len(taken) :]
        assert log.start > 0
        assert offset == log.size
