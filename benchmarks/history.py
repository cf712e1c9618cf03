"""A history of a thousand sessions: listing it, and starting beside it. Linux only."""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import json

from benchmarks.browser import OPEN_VIEW, UNTIL, chromium, open_page
from benchmarks.harness import COMMAND, Setup, check_arrived, collector, in_turns, report

_AGENT = """
from agents_devtools import devtools
for n in range(20):
    with devtools().span("answer", kind="agent", input=f"Where is order {n}? " * 20):
        pass
"""
_RUN = [*COMMAND, "run", "--port", "0", "--ui-port", "0", "--no-open", "--exit", "--"]
_SEARCH = f"""async () => {{
  location.hash = "tab=sessions&seek=order 7";
  return ({UNTIL})(() => document.querySelector(".hit"));
}}"""


@contextmanager
def _in_home(home: Path) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(
        AGENTS_DEVTOOLS_HOME=str(home), AGENTS_DEVTOOLS_OTLP_PORT="0", AGENTS_DEVTOOLS_GRPC_PORT="0"
    )
    os.environ.pop("AGENTS_DEVTOOLS_NO_HISTORY", None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _timed(command: list[str]) -> tuple[bytes, float, float]:
    """Its output, and its milliseconds by the clock and of CPU, its children's included."""
    started, before = time.time(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, check=True, capture_output=True).stdout
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return output, (time.time() - started) * 1000, cpu * 1000


def _copy(folder: Path, total: int) -> None:
    """Repeat the one session that is there."""
    [listing] = folder.glob("*.json")
    session = json.decode(listing.read_bytes())
    for n in range(1, total):
        name = f"{listing.stem[:-8]}{n:08x}"
        copy = session | {"id": name, "started_at": session["started_at"] - n}
        (folder / f"{name}.json").write_bytes(json.encode(copy))
        for suffix in (".ndjson", ".texts"):
            shutil.copy(listing.with_suffix(suffix), folder / f"{name}{suffix}")


def _lists(total: int, rounds: int) -> None:
    for flags in ([], ["--format", "json"]):
        outputs, clock, cpu = zip(
            *(_timed([*COMMAND, "history", *flags]) for _ in range(rounds)), strict=True
        )
        report(f"`{' '.join(['history', *flags])}` of {total:,} sessions", clock, "ms")
        report("  of CPU", cpu, "ms")
    check_arrived(total, len(json.decode(outputs[0])))
    lists, searches, spent = [], [], []
    with collector() as served, chromium() as browser:
        for _ in range(rounds):
            with open_page(browser, served) as page:
                before = served.cpu_seconds()
                lists.append(page.evaluate(OPEN_VIEW, "sessions"))
                spent.append((served.cpu_seconds() - before) * 1000)
                searches.append(page.evaluate(_SEARCH))
    report("The page's list, from the click", lists, "ms")
    report("  of the collector's CPU", spent, "ms")
    report("  a search that finds a run in each", searches, "ms")


def _starts(home: Path) -> dict[str, float]:
    with _in_home(home):
        with collector() as served:
            collecting, spent = served.seconds_to_start, served.cpu_seconds()
        started = time.time()
        output, _, cpu = _timed([*_RUN, COMMAND[0], "-c", "import time; print(time.time())"])
    return {
        "The collector's start": collecting * 1000,
        "  of CPU": spent * 1000,
        "`run`, to the first line": (float(output) - started) * 1000,
        "  of CPU, to its exit": cpu,
    }


def run(setup: Setup) -> None:
    total, rounds = setup.size(1_000, 3), setup.size(5, 1)
    with tempfile.TemporaryDirectory() as folder:
        homes = {"none": Path(folder, "none"), f"{total:,}": (full := Path(folder, "full"))}
        with _in_home(full):
            _timed([*_RUN, COMMAND[0], "-c", _AGENT])
            _timed([*COMMAND, "history"])  # which works out the summary, if `run` has not
            _copy(full / "sessions", total)
            _lists(total, rounds)
        results = in_turns(rounds, {name: partial(_starts, one) for name, one in homes.items()})
    for measure in results["none"][0]:
        for name, samples in results.items():
            report(f"{measure}, with {name}", [one[measure] for one in samples], "ms")
