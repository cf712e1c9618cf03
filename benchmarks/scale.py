"""Long recordings: how fast they open, and how fast each view's queries answer."""

import tempfile
import time
from pathlib import Path

from msgspec import json
from playwright.sync_api import Request

from benchmarks import workload
from benchmarks.browser import OPEN_VIEW, VIEWS, chromium, open_page
from benchmarks.harness import Served, Setup, collector, percentile, report

# For each view, the body that the page sends to each path.
Reads = dict[str, dict[str, bytes]]

_EVERY_VIEW = "select count(*) from runs, (from schedules limit 1), (from connections limit 1), "
_EVERY_VIEW += "(from incidents limit 1)"
_RUNS = "/api/read/runs"
_RATE = 2000


def _opening(path: Path, total: int, rounds: int) -> None:
    started = time.perf_counter()
    with collector("open", path) as served:

        def reached(stage: str) -> None:
            report(f"Opening {total:,} events: {stage}", [time.perf_counter() - started], "s")

        while not served.get("/api/status")["events"]:
            time.sleep(0.01)
        reached("first rows")
        served.expect(total)
        reached("every event queryable")
        served.value(_EVERY_VIEW)
        reached("every view built")
        served.value("select count(*) from findings")
        reached("every rule run")
        _time(served, _reads_of_the_page(served), rounds, "at rest")
        report("  peak memory", [served.megabytes("VmHWM")], "MB")


def _under_load(path: Path, rounds: int) -> None:
    with collector("--record", path) as served:
        served.value(_EVERY_VIEW)
        reads = _reads_of_the_page(served)
        with workload.fed(served, _RATE, served.value("select epoch_ms(max(ts)) from events")):
            _time(served, reads, rounds, f"under {_RATE:,} events a second")
            _freshness(served, reads["runs"][_RUNS], rounds)


def _freshness(served: Served, body: bytes, rounds: int) -> None:
    """The page's reads may trail the events, and SQL waits instead. Runs rests on the most."""

    def trail() -> float:
        time.sleep(0.2)
        newest: int = max(row["first_seq"] for row in json.decode(served.call(_RUNS, body)))
        return float(served.get("/health")["total"] - newest) / _RATE * 1000

    trails = [trail() for _ in range(rounds)]
    report("  Runs trails the events by, p95", [percentile(trails, 0.95)], "ms")
    query = json.encode({"sql": "from runs order by started_at desc limit 60"})
    report(
        "  SQL on runs, which waits, p95", [_p95(served, "/api/query", query, rounds // 4)], "ms"
    )


def _reads_of_the_page(served: Served) -> Reads:
    asked: list[Request] = []
    reads: Reads = {}
    with chromium() as browser, open_page(browser, served, "tab=sql") as page:
        page.on("request", lambda request: asked.append(request))
        for view in VIEWS:
            asked.clear()
            page.evaluate(OPEN_VIEW, view)
            page.wait_for_timeout(300)
            reads[view] = {
                one.url.removeprefix(served.url): one.post_data_buffer or b""
                for one in asked
                if "/api/read/" in one.url and not one.url.endswith("/problems")
            }
    return {view: bodies for view, bodies in reads.items() if bodies}


def _p95(served: Served, path: str, body: bytes, rounds: int) -> float:
    served.call(path, body)
    samples = []
    for _ in range(rounds):
        started = time.perf_counter()
        json.decode(served.call(path, body))
        samples.append((time.perf_counter() - started) * 1000)
    return percentile(samples, 0.95)


def _time(served: Served, reads: Reads, rounds: int, condition: str) -> None:
    for view, bodies in reads.items():
        figures = {
            path.rpartition("/")[2]: _p95(served, path, body, rounds)
            for path, body in bodies.items()
        }
        slowest = max(figures, key=figures.__getitem__)
        report(f"  {view} {condition}, p95 of {slowest}", [figures[slowest]], "ms")


def run(setup: Setup) -> None:
    with tempfile.TemporaryDirectory() as folder:
        total, rounds = setup.size(1_000_000, 1000), setup.size(21, 1)
        path = workload.write_recording(Path(folder, "events.ndjson"), total)
        _opening(path, total, rounds)
        _under_load(path, rounds * 4)  # long enough to meet several refreshes
        if not setup.tiny:
            _opening(workload.write_recording(path, total * 10), total * 10, 5)
