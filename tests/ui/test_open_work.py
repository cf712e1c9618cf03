"""Work that is still open: how it shows, and that Clear leaves it."""

import re

import pytest
from playwright.sync_api import expect

from tests.collector.stories import calls, job, of, run
from tests.support import event, open_tab

pytestmark = pytest.mark.slow


def test_clear_keeps_open_work_and_a_hung_job_shows_its_time_and_skips(collector, visit):
    collector.send(
        *of("done", run("done", input="Over")),
        *run("open", calls("open", [1]), took=None, input="Going"),
        job("create", 0, recurs=True, confirms=True),
        job("execute", 1, run=1),
        *(job("skip", 2 + n) for n in range(51)),
        job("cancel", 60, reason="paused"),
        event("connect", connectionId="c"),
        event("chat:turn:start", requestId="t"),
        event("chat:turn:finish", 5, requestId="t", status="error", error="It broke badly"),
    )
    page = visit(collector, "tab=recovery")
    for width in (900, 1400, 1920):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".turns .wide").bounding_box()["width"] >= 200
        assert page.locator(".recovery").evaluate("one => one.scrollWidth === one.clientWidth")

    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".turns")).to_have_count(0)
    expect(page.locator("a.instance .name")).to_have_text(["Shop/east"])
    open_tab(page, "Runs")
    expect(page.locator("tr.run .prompt")).to_have_text(["Going"])
    open_tab(page, "Timeline")
    expect(page.locator(".slowest tbody tr")).to_have_count(2)
    open_tab(page, "Connections")
    expect(page.locator(".sockets .badge")).to_contain_text("Open")
    open_tab(page, "Schedules")
    card = page.locator(".card")
    expect(card).to_contain_text(re.compile("Running.*Paused.*Running for.*Skipped runs51"))
    card.locator(".problem-link").click()
    expect(page.locator(".finding h2")).to_have_text(["A schedule's run is stuck"])

    collector.send(
        job("create", 70, recurs=True, confirms=True),
        job("complete", 71, run=1),
        job("stop", 72),
    )
    open_tab(page, "Schedules")
    card.locator(".card-head a").click()
    expect(page.locator(".card .badge, #inspector .badge")).to_have_text(["○Stopped"] * 2)
