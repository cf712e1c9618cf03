"""How fast folders of logs and long recordings open, the first time and from the cache."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from msgspec import json

from benchmarks import workload
from benchmarks.browser import chromium
from benchmarks.harness import COMMAND, OURS, Served, Setup, collector, compare, report
from benchmarks.session_logs import write_logs

_TOTAL = "select sum(cost_usd) as cost from runs"


def _timed(command: Sequence[object], **environment: str) -> tuple[float, bytes]:
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, check=True
    )
    return time.perf_counter() - started, done.stdout


def _total_cost(folder: Path, sessions: int, rounds: int, ccusage: Path | None) -> None:
    newest = write_logs(folder, sessions)
    first: dict[str, list[float]] = {}
    again: dict[str, list[float]] = {}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as home:
            for samples in (first, again):
                query = [*COMMAND, "query", "--format", "json", _TOTAL, folder]
                seconds, answer = _timed(query, AGENTS_DEVTOOLS_HOME=home)
                samples.setdefault(OURS, []).append(seconds)
                if ccusage:
                    daily = [ccusage, "claude", "daily", "--offline", "--json"]
                    seconds, theirs = _timed(daily, CLAUDE_CONFIG_DIR=str(folder))
                    samples.setdefault("ccusage", []).append(seconds)
                    costs = (
                        json.decode(answer)[0]["cost"],
                        json.decode(theirs)["totals"]["totalCost"],
                    )
                    if abs(costs[0] - costs[1]) > 1e-6:
                        raise RuntimeError(f"The totals differ: {costs}")
                newest.add_prompts(1)
    compare(f"The total cost of {_size(folder)} of logs, the first time", first, "s")
    compare("The same again, with one log grown", again, "s")


def _newest_run(folder: Path, sessions: int) -> None:
    """Memory is that of the collector and its workers together."""
    prompt = write_logs(folder, sessions).prompt
    with chromium() as browser:
        for which in ("the first time", "from the cache"):
            page, label = browser.new_page(), f"{_size(folder)} of logs, {which}"
            since = partial(_since, time.perf_counter(), label)
            with collector("open", folder) as served:
                page.goto(f"{served.url}/#tab=runs")
                page.get_by_text(prompt).first.wait_for(timeout=120_000)
                since("the newest run is shown")
                peak = _peak_until_read(served)
                since("all are read")
                report("  peak memory", [peak], "MB")
                served.value("select count(*) from findings")
                since("the rules have run")
                report("  peak memory", [max(peak, served.megabytes("VmHWM"))], "MB")
                time.sleep(sessions / 250)  # for the cache to be written
                page.close()


def _since(started: float, label: str, stage: str) -> None:
    report(f"{label}: {stage}", [time.perf_counter() - started], "s")


def _peak_until_read(served: Served) -> float:
    process, peak = psutil.Process(served.pid), 0.0
    while (status := served.get("/api/status"))["progress"] is not None:
        with suppress(psutil.NoSuchProcess):
            workers = sum(one.memory_info().rss for one in process.children()) / 1e6
            peak = max(peak, served.megabytes() + workers)
        time.sleep(0.1)
    if status["error"]:
        raise RuntimeError(status["error"])
    return max(peak, served.megabytes("VmHWM"))


def _check(path: Path, events: int) -> None:
    workload.write_recording(path, events)
    check = [*COMMAND, "check", "--fail-on", "never", path]
    (first, found), (second, again) = _timed(check), _timed(check)
    if found != again:
        raise RuntimeError("The cache gave other findings")
    report(f"`check` on {events:,} events, the first time", [first], "s")
    report("  the second time", [second], "s")


def _size(folder: Path) -> str:
    return f"{sum(path.stat().st_size for path in folder.rglob('*.jsonl')) / 1e6:,.0f} MB"


def run(setup: Setup) -> None:
    ccusage = setup.peer("ccusage/node_modules/.bin/ccusage", "ccusage")
    with tempfile.TemporaryDirectory() as folder:
        _total_cost(Path(folder, "small"), setup.size(200, 2), setup.size(5, 1), ccusage)
        _check(Path(folder, "events.ndjson"), setup.size(1_000_000, 1000))
        _newest_run(Path(folder, "large"), setup.size(6_750, 2))
