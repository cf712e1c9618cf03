"""Large prompts and results fit in 700 MB. LARGE_PROOF_TIMES=10 tries everything at ten times."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from msgspec import json

from tests import large
from tests.support import COMMAND, Collector, wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.usefixtures("default_allocator"),
]

TIMES = float(os.environ.get("LARGE_PROOF_TIMES", "0"))
MOST_MEGABYTES = 700
VIEWS = ["runs", "spans", "events", "findings", "instances", "cache_breaks", "context_parts"]
# From a small process, since a child's peak starts at the size of its parent.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
QUERIES = [
    *(f"select * from {view}" for view in VIEWS),
    "select * from spans order by started_at desc limit 5",
    "select sum(length(output)) from spans",
    "select sum(length(input)), max(length(error)) from runs",
]


def check_peak(what, kilobytes):
    print(f"{kilobytes * 1024 / 1e6:4.0f} MB  {what}", flush=True)
    assert kilobytes * 1024 < MOST_MEGABYTES * 1e6, what


def command(*arguments, status=0):
    """The start of its output."""
    with tempfile.TemporaryFile() as out:
        measured = [sys.executable, "-c", MEASURE, *COMMAND, *map(str, arguments)]
        done = subprocess.run(measured, stdout=subprocess.PIPE, stderr=out, check=False)
        out.seek(0)
        text = out.read(10_000).decode(errors="replace")
    assert done.returncode == status, text
    check_peak(" ".join(getattr(one, "name", one) for one in arguments), int(done.stdout))
    return text


class Sink(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("story", list(large.STORIES) if TIMES else [large.prompts, large.results])
def test_large_values_fit_in_memory(story, tmp_path):
    path = tmp_path / "large.ndjson"
    if TIMES:
        try_everything(story(int(large.STORIES[story] * TIMES)), path)
        return
    with path.open("wb") as file:
        file.writelines(json.encode(one) + b"\n" for one in story(200, is_shared=True))
    said = command("check", path, "--no-redact", "--fail-on", "never")
    assert ("200 runs" if story is large.prompts else "called 12 times") in said


def test_the_long_proof_can_ask_every_query(collector):
    try_live(collector, large.prompts(2))


def test_a_large_result_arrives_whole(collector):
    rows = collector.rows("select range, repeat('é\"', 500_000) as rows from range(4)")
    assert rows == [[n, 'é"' * 500_000] for n in range(4)]


def try_everything(events, path):
    archive = path.with_name("archive")
    with ThreadingHTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        forward = f"http://127.0.0.1:{sink.server_port}"
        collector = Collector("--record", path, "--archive", archive, "--forward", forward)
        try:
            try_live(collector, events)
        finally:
            collector.stop()
            sink.shutdown()
    command("check", path, "--fail-on", "never")
    command("query", "select * from spans", path)
    command("query", "select count(*) from runs", archive)
    command("diff", path, archive)
    for ending in ("ndjson", "parquet", "duckdb", "html"):
        command("export", path, "-o", copy := path.with_name(f"copy.{ending}"))
        copy.unlink()


def try_live(collector, events):
    for one in events:
        collector.send(one)
    shipping = lambda: collector.get("/api/status")["shipping"].values()  # noqa: E731
    wait_for(lambda: not any(one["lag"] for one in shipping()), seconds=600)
    assert not any(one["lost"] for one in shipping())
    for name, parameters in large.reads(collector.rows):
        status, reply = collector.request("POST", f"/api/read/{name}", parameters)
        assert status == 200, (name, reply)
    for sql in QUERIES:
        collector.rows(sql)
    memory = Path(f"/proc/{collector.process.pid}/status").read_text()
    check_peak("the collector", int(re.search(r"VmHWM:\s+(\d+)", memory)[1]))
