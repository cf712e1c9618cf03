"""Several commands at once, and the collector that one of them has started."""

import json
import subprocess
import sys

import pytest

from agents_devtools_collector.launch.address import Address
from tests.support import COMMAND, free_port, run_agent, wait_for

pytestmark = pytest.mark.slow

STEPS = """
import sys
from agents_devtools import devtools
for _ in range(2):
    with devtools().span(sys.argv[1], kind="agent"):
        pass
    print("waiting", flush=True)
    sys.stdin.readline()
"""
# As any program in another language would send.
POST = """
import json, sys, urllib.request
def post(path, body):
    asked = urllib.request.Request(sys.argv[1] + path, json.dumps(body).encode())
    asked.add_header("Content-Type", "application/json")
    try:
        print(urllib.request.urlopen(asked).status)
    except urllib.error.HTTPError as error:
        print(error.code)
event = {"type": sys.argv[2], "agent": "a", "name": "b", "payload": {}, "timestamp": 1}
post("/ingest", {"v": 1, "events": [{"channel": "agents:lifecycle", "event": event}]})
post("/v1/traces", {"resourceSpans": []})
"""


@pytest.fixture
def url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture
def start(environment, url):
    started = []

    def start(*flags, source=STEPS, name):
        program = sys.executable, "-c", source, name
        started.append(
            process := subprocess.Popen(
                [*COMMAND, "run", "--ui-port", "0", *map(str, flags), "--", *program],
                env=environment | {"AGENTS_DEVTOOLS_URL": url},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        assert process.stdout.readline() == "waiting\n"
        return process

    yield start
    for process in started:
        process.kill()


def finish(process):
    said = process.communicate("\n\n", timeout=60)[1]
    assert process.returncode == 0, said
    return said


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_borrowed_collector_stays_until_the_borrower_ends(start, url, is_killed):
    first, second = start(name="first"), start(name="second")
    if is_killed:
        first.kill()
        first.communicate(timeout=60)
    else:
        assert "stays until another `run` has finished" in finish(first)
    said = finish(second)
    assert said.startswith(f"agents-devtools: The page is at {url}\n")
    assert "agents-devtools: 2 runs" in said

    def is_gone(address=Address(url, "")):  # noqa: B008
        obstacle = address.borrow()
        address.give_back()
        return obstacle == "nothing answers there"

    wait_for(is_gone)


def test_a_recording_holds_its_own_commands_events_and_no_others(start, url, tmp_path, load):
    nested = [*COMMAND, "run", "--", sys.executable, "-c", STEPS, "nested"]
    source = f"""{STEPS}
import subprocess
subprocess.run([sys.executable, "-I", "-c", {POST!r}, {url!r}, "own"], env={{}})
subprocess.run({json.dumps(nested)}, input=b"\\n\\n")"""
    first = start("--record", path := tmp_path / "first.ndjson", source=source, name="first")
    said = finish(start("--port", url.rpartition(":")[2], name="second"))
    assert "it belongs to another `run`" in said
    assert "agents-devtools: 2 runs" in said
    run_agent("with observability.span('stranger', kind='agent'): pass", url)
    assert subprocess.check_output([sys.executable, "-c", POST, url, "stray"]) == b"409\n409\n"
    assert finish(first).count("A program outside this command sent events") == 1
    data = load(path)
    assert data.column("select name from runs order by 1") == ["first"] * 2 + ["nested"] * 2
    assert data.column("select type from events where type not like 'span:%'") == ["own"]
