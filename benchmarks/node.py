"""What the hook adds to a Node program: to its start, to a model call and to a streamed piece.

It needs Node 22.19 or later, and `npm install`.
"""

import json
import os
import subprocess
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.hooking import Launch
from benchmarks.harness import Setup, collector, in_turns, report

_PROGRAM = Path(__file__).with_suffix(".js")
_MEASURES = [
    f"CPU added to a {what}, {where}"
    for what in ("call", "streamed piece")
    for where in ("on the program's thread", "in the whole process")
]


def _start(environment: Mapping[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(["node", "-e", "0"], env=environment, check=True)
    return (time.perf_counter() - began) * 1000


def _costs(url: str, setup: Setup, environment: Mapping[str, str]) -> list[float]:
    sizes = str(setup.size(1_000, 3)), str(setup.size(4_000, 3))
    command = ["node", str(_PROGRAM), "call", url, *sizes]
    return list(json.loads(subprocess.check_output(command, env=environment)))


def run(setup: Setup) -> None:
    launch = Launch(Launch.new_id(is_kept=False))
    serving = ["node", str(_PROGRAM), "serve"]
    with collector() as served, subprocess.Popen(serving, stdout=subprocess.PIPE) as model:
        assert model.stdout is not None
        url = model.stdout.readline().decode().strip()
        ways = {
            "alone": dict(os.environ),
            "hooked": launch.environment(Address(served.url, ""), []),
        }
        try:
            starts = in_turns(setup.size(41, 1), {w: partial(_start, e) for w, e in ways.items()})
            costs = in_turns(
                setup.size(5, 1), {w: partial(_costs, url, setup, e) for w, e in ways.items()}
            )
        finally:
            model.terminate()
            launch.take_notes()
    added = [ours - bare for ours, bare in zip(starts["hooked"], starts["alone"], strict=True)]
    report("The hook adds to Node's start", added, "ms")
    for place, measure in enumerate(_MEASURES):
        pairs = zip(costs["hooked"], costs["alone"], strict=True)
        report(measure, [ours[place] - bare[place] for ours, bare in pairs], "µs")
