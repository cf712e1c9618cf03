import json
import os
import resource
import signal
import stat
import sys

import pytest

from tests.support import cli, event, wait_for

BATCH = {"v": 1, "events": [{"event": event("big", text="a" * 5000)}]}


def recorded_types(path):
    lines = map(json.loads, path.read_text().splitlines())
    return [line["event"]["type"] for line in lines if "event" in line]


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_full_disk_refuses_and_then_heals(start_collector, tmp_path):
    path = tmp_path / "s.ndjson"
    # Python would leave cut bytecode files behind.
    collector = start_collector("--record", path, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    collector.send(event("before"))

    def allow(size):
        resource.prlimit(
            collector.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY)
        )

    allow(path.stat().st_size + 2000)
    assert collector.request("POST", "/ingest", BATCH)[0] == 503
    assert "cannot write the log" in collector.get("/api/status")["error"]
    assert collector.column("select type from events") == ["before", "devtools:refused"]
    allow(resource.RLIM_INFINITY)
    collector.send(event("after"))
    assert collector.get("/api/status")["error"] is None
    types = ["before", "devtools:refused", "after"]
    assert recorded_types(path) == collector.column("select type from events") == types


def test_a_recording_that_is_deleted_comes_back_whole(start_collector, tmp_path):
    path = tmp_path / "logs" / "s.ndjson"
    path.parent.mkdir()
    collector = start_collector("--record", path)
    collector.send(event("before"))
    path.unlink()
    path.parent.rmdir()
    assert collector.request("POST", "/ingest", BATCH)[0] == 503
    path.parent.mkdir()
    collector.send(event("after"))
    assert recorded_types(path) == ["before", "devtools:refused", "after"]
    assert "was deleted" in collector.get("/api/status")["warning"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_recording_that_is_emptied_starts_again(start_collector, tmp_path):
    path = tmp_path / "s.ndjson"
    collector = start_collector("--record", path)
    collector.send(event("before"))
    assert collector.column("select type from events") == ["before"]
    path.write_bytes(b"")
    collector.send(event("after"))
    assert recorded_types(path) == ["after"]
    assert collector.column("select type from events") == ["before", "after"]


@pytest.mark.slow
def test_what_a_killed_collector_left_is_cleared_by_the_next(start_collector, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    living = start_collector(env=environment)
    [kept] = tmp_path.iterdir()
    start_collector(env=environment).kill()
    assert len(list(tmp_path.iterdir())) == 2
    start_collector(env=environment).stop()
    assert list(tmp_path.iterdir()) == [kept]
    living.stop()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_does_not_wait_for_a_runaway_query(start_collector, number):
    import http.client

    collector = start_collector()
    asking = http.client.HTTPConnection("127.0.0.1", collector.port)
    asking.request(
        "POST", "/api/query", '{"sql": "select sum(hash(range)) from range(1e14::bigint)"}'
    )
    wait_for(lambda: collector.rows("select 1"))
    collector.process.send_signal(number)
    assert collector.process.wait(20) == 0  # well before the query's own limit
    asking.close()


def test_credentials_reach_neither_the_log_nor_an_answer(start_collector, tmp_path):
    path = tmp_path / "s.ndjson"
    collector = start_collector("--record", path, "--redact", r"CUST-\d+")
    collector.send(event("call", api_key="made-up-key", note="CUST-17", max_tokens=5))
    stored = {"api_key": "[redacted]", "note": "[redacted]", "max_tokens": 5}
    assert collector.column("select payload from events") == [stored]
    assert "made-up-key" not in path.read_text()


@pytest.mark.slow
def test_redaction_can_be_turned_off(start_collector, tmp_path):
    path = tmp_path / "s.ndjson"
    start_collector("--record", path, "--no-redact").send(event("call", api_key="made-up-key"))
    assert "made-up-key" in cli("tail", path, "--no-redact").stdout
    assert "made-up-key" not in cli("export", path, "-o", "-").stdout
