"""What `check` costs with no cache, from the command's start to its exit."""

import os
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.harness import COMMAND, OURS, Setup, in_turns, report


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _check(path: Path) -> tuple[float, float]:
    # A variable and not the flag, which early commits would refuse.
    environment = os.environ | {"AGENTS_DEVTOOLS_NO_HISTORY": "1"}
    command = [*COMMAND, "check", "--fail-on", "never", str(path)]
    cpu, started = _cpu_of_children(), time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return _cpu_of_children() - cpu, time.perf_counter() - started


def run(setup: Setup) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for events, rounds in ((200, 9), (setup.size(1_000_000, 1000), 3)):
            path = workload.write_recording(Path(folder, f"{events}.ndjson"), events)
            samples = in_turns(setup.size(rounds, 1), {OURS: partial(_check, path)})[OURS]
            report(f"`check` on {events:,} events, CPU", [cpu for cpu, _ in samples], "s")
            report("  by the clock", [clock for _, clock in samples], "s")
