"""What a replayed call costs, how soon a long recording is ready, and a whole short replay."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from agents_devtools import devtools
from benchmarks.contexts import histories
from benchmarks.harness import COMMAND, Setup, in_turns, report

_REPLY = {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}
# It is slow to start and to end, as any program with an SDK is, and its model answers at once.
_SHORT_AGENT = f"""
import httpx, openai
transport = httpx.MockTransport(lambda _: httpx.Response(200, json={_REPLY}))
http = httpx.Client(transport=transport)
client = openai.OpenAI(api_key="none", base_url="https://a.test/v1", http_client=http)
for question in "abc":
    client.chat.completions.create(model="m", messages=[dict(role="user", content=question)])
"""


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


def _output(*command: object) -> str:
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, check=True
    ).stdout


_run = partial(_output, *COMMAND, "run", "--exit", "-p", 0, "--ui-port", 0)


def _seconds(start: Callable[..., str], *arguments: object) -> float:
    started = time.perf_counter()
    start(*arguments)
    return time.perf_counter() - started


def _whole_command(setup: Setup) -> None:
    print("The whole command, for 3 calls through the OpenAI SDK, with no collector running")
    agent = sys.executable, "-c", _SHORT_AGENT
    with tempfile.TemporaryDirectory() as folder:
        _run("--record", path := Path(folder, "calls.ndjson"), "--", *agent)
        contenders = {
            "The program alone": partial(_seconds, _output, *agent),
            "Under `run`": partial(_seconds, _run, "--", *agent),
            "Under `run --replay`": partial(_seconds, _run, "--replay", path, "--", *agent),
        }
        for label, seconds in in_turns(setup.size(7, 1), contenders).items():
            report(f"  {label}", seconds, "s")


def run(setup: Setup) -> None:
    _whole_command(setup)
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
