"""What `run` adds to a program's start, when a collector is running."""

import os
import subprocess
import tempfile
import time
import venv
from functools import partial
from pathlib import Path

from benchmarks.harness import COMMAND, Setup, collector, in_turns, report

# At its first line, the program gives the time and the CPU time that it has used. It then waits,
# so that the launcher's can be read before the summary adds to it.
_PROGRAM = "import time; print(time.time(), time.process_time(), flush=True); input()"


def _start(launcher: list[str], python: Path, url: str) -> tuple[float, float]:
    """Milliseconds to the first line, by the clock and of CPU. Linux only."""
    environment = os.environ | {"AGENTS_DEVTOOLS_URL": url, "PYTHONDONTWRITEBYTECODE": ""}
    started = time.time()
    with subprocess.Popen(
        [*launcher, str(python), "-c", _PROGRAM],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout is not None
        reached, cpu = map(float, process.stdout.readline().split())
        if launcher:
            cpu += int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
        process.communicate(b"\n")
    return (reached - started) * 1000, cpu * 1000


def run(setup: Setup) -> None:
    launcher = [*COMMAND, "run", "--"]
    with collector() as served, tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True)
        start = partial(_start, python=Path(folder, "bin", "python"), url=served.url)
        start(launcher)  # compiles what it imports
        contenders = {"alone": partial(start, []), "run": partial(start, launcher)}
        results = in_turns(setup.size(21, 1), contenders)
    for place, measure in enumerate(("by the clock", "of CPU")):
        alone, under_run = ([one[place] for one in results[name]] for name in contenders)
        added = [ours - bare for ours, bare in zip(under_run, alone, strict=True)]
        report(f"`run` adds to a program's start, {measure}", added, "ms")
        report("  between the fastest start of each", [min(under_run) - min(alone)], "ms")
