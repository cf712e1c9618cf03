"""How fast events are acknowledged and become queryable, beside another v1 collector."""

import time
from functools import partial

from playwright.sync_api import Browser

from benchmarks import workload
from benchmarks.browser import chromium, open_page
from benchmarks.harness import (
    OURS,
    Served,
    Setup,
    check_arrived,
    collector,
    compare,
    in_turns,
    report,
)


def _acknowledged(served: Served, bodies: list[bytes], total: int) -> float:
    before = served.get("/health")["total"]
    started = time.perf_counter()
    for body in bodies:
        served.call("/ingest", body)
    seconds = time.perf_counter() - started
    check_arrived(total, served.get("/health")["total"] - before)
    return total / seconds


def _ours(served: Served, bodies: list[bytes], total: int) -> float:
    rate = _acknowledged(served, bodies, total)
    served.expect(served.get("/health")["total"])
    used = 0.0
    while used != (used := served.cpu_seconds()):  # it builds its views, and the peer is next
        time.sleep(0.7)
    return rate


def _theirs(url: str, bodies: list[bytes], total: int) -> float:
    return _acknowledged(Served(url), bodies, total)


def _queryable(browser: Browser, bodies: list[bytes], total: int) -> float:
    with collector() as served, open_page(browser, served) as page:
        # The rate that it sustains, so not what the page and the collector do only once.
        served.call("/ingest", bodies[0])
        page.wait_for_selector("main[data-shows=stream]")
        served.value("select count(*) from findings")
        before: int = served.get("/health")["total"]
        started = time.perf_counter()
        _acknowledged(served, bodies[1:], total - before)
        served.expect(total)
        return (total - before) / (time.perf_counter() - started)


def run(setup: Setup) -> None:
    rounds = setup.size(5, 1)
    for size, total in ((50, setup.size(200_000, 500)), (1000, setup.size(500_000, 2000))):
        bodies = workload.bodies(total, size)
        with collector() as served:
            contenders = {OURS: partial(_ours, served, bodies, total)}
            if setup.v1_url:
                contenders["the v1 collector"] = partial(_theirs, setup.v1_url, bodies, total)
            rates = in_turns(rounds, contenders)
        compare(f"Acknowledged and recorded, in batches of {size:,}", rates, "a second")
    with chromium() as browser:
        with_page = [_queryable(browser, bodies, total) for _ in range(rounds)]
    report("Queryable, with the page open", with_page, "a second")
