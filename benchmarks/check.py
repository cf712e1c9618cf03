"""What `check` costs with no cache to read, from the command's start to its exit."""

import os
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.harness import COMMAND, OURS, Setup, in_turns, report

_NO_CACHE = {"AGENTS_DEVTOOLS_NO_HISTORY": "1"}


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _check(path: Path, writes_cache: bool) -> tuple[float, float]:
    command = [*COMMAND, "check", "--fail-on", "never", str(path)]
    with tempfile.TemporaryDirectory() as home:
        # A variable and not the flag, which early commits would refuse.
        chosen = {"AGENTS_DEVTOOLS_HOME": home} if writes_cache else _NO_CACHE
        cpu, started = _cpu_of_children(), time.perf_counter()
        subprocess.run(command, env=os.environ | chosen, stdout=subprocess.DEVNULL, check=True)
        return _cpu_of_children() - cpu, time.perf_counter() - started


def run(setup: Setup) -> None:
    many = setup.size(1_000_000, 1000)
    with tempfile.TemporaryDirectory() as folder:
        for events, rounds, writes_cache in ((200, 9, False), (many, 3, False), (many, 3, True)):
            if not (path := Path(folder, f"{events}.ndjson")).exists():
                workload.write_recording(path, events)
            check = partial(_check, path, writes_cache)
            samples = in_turns(setup.size(rounds, 1), {OURS: check})[OURS]
            label = f"`check` on {events:,} events" + ", writing its cache" * writes_cache
            report(f"{label}, CPU", [cpu for cpu, _ in samples], "s")
            report("  by the clock", [clock for _, clock in samples], "s")
