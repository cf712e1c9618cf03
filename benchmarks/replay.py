"""What a replayed call costs, and how soon a long recording is ready."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from agents_devtools import devtools
from benchmarks.contexts import histories
from benchmarks.harness import COMMAND, Setup, report

_REPLY = {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}


def _agent(calls: int, is_growing: bool) -> None:
    """Prints how long each call took. Unless it is replayed, it is answered from memory."""
    import httpx

    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=_REPLY)))
    hook, seconds = devtools(), []
    for messages in histories(calls, 0):
        body = json.dumps({"model": "m", "messages": messages if is_growing else messages[-2:]})
        request = client.build_request("POST", "https://a.test/v1/chat/completions", content=body)
        started = time.perf_counter()
        client.send(request).raise_for_status()
        seconds.append(time.perf_counter() - started)
        hook.flush(60)  # a tool takes time, in which the queue drains
    print(json.dumps(seconds))


def _run(*arguments: object) -> str:
    command = [*COMMAND, "run", "--exit", "-p", 0, "--ui-port", 0, *arguments]
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


def run(setup: Setup) -> None:
    calls = setup.size(1000, 3)
    for label, is_growing in (("3 kB each", 0), ("a history that grows to 3 MB", 1)):
        print(f"1,000 calls, {label}")
        agent = "--", sys.executable, "-m", "benchmarks.replay", calls, is_growing
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "calls.ndjson")
            before = json.loads(_run("--record", path, *agent))
            after = json.loads(_run("--replay", path, *agent))
            added = [(b - a) * 1000 for a, b in zip(before, after, strict=True)]
            report("  A replayed call adds", [median(added)], "ms")
            report("  The last twenty add", [median(added[-20:])], "ms")
            waits = []
            for _ in range(setup.size(5, 1)):
                started = time.time()
                waits.append(float(_run("--replay", path, "--", "date", "+%s.%N")) - started)
            report("  From `run` to the start of the command", waits, "s")


if __name__ == "__main__":
    _agent(int(sys.argv[1]), sys.argv[2] == "1")
