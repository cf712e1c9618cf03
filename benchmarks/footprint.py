"""What the collector costs before any event arrives, beside Phoenix."""

import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from benchmarks.harness import COMMAND, OURS, Served, Setup, collector, compare, in_turns, report
from benchmarks.phoenix import phoenix

_FIGURES = (("From start to ready", "s"), ("Memory when idle", "MB"), ("CPU when idle", "%"))


def _idle(start: Callable[[], AbstractContextManager[Served]], seconds: float) -> list[float]:
    with start() as served:
        time.sleep(seconds / 4)  # for what it does just after it is ready
        before = served.cpu_seconds()
        time.sleep(seconds)
        share = (served.cpu_seconds() - before) / seconds * 100
        return [served.seconds_to_start, served.megabytes(), share]


def _help() -> float:
    started = time.perf_counter()
    subprocess.run([*COMMAND, "--help"], check=True, capture_output=True)
    return (time.perf_counter() - started) * 1000


def run(setup: Setup) -> None:
    seconds = setup.size(100, 1) / 10
    contenders = {OURS: partial(_idle, collector, seconds)}
    if python := setup.peer_python("phoenix"):
        contenders["Phoenix"] = partial(_idle, partial(phoenix, python), seconds)
    results = in_turns(setup.size(3, 1), contenders)
    for place, (label, unit) in enumerate(_FIGURES):
        compare(label, {name: [one[place] for one in all] for name, all in results.items()}, unit)
    report("--help", [_help() for _ in range(setup.size(9, 1))], "ms")
