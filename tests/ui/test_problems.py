import json
import re

import pytest
from playwright.sync_api import expect

from tests.collector.stories import calls, job, of, run, span
from tests.support import open_tab

pytestmark = pytest.mark.slow


def test_problems_appear_live_and_lead_to_their_evidence(collector, visit):
    collector.send(*run("good", input="Fine"))
    page = visit(collector, "tab=problems")
    expect(page.locator(".problems")).to_contain_text("No problems found")
    expect(page.locator(".problem-count")).to_have_count(0)

    collector.send(
        *run("loop", calls("loop", [{"q": "<b>tent</b>"}] * 4), input="Loops"),
        *of("west", [job("execute", 0), job("error", 1, error="card declined")]),
    )
    expect(page.locator("#tabs .problem-count.error")).to_have_text("2")
    expect(page.locator(".finding h2")).to_have_text(
        ["A schedule failed", "A tool is called in a loop"]
    )
    expect(page.locator(".finding .summary").last).to_contain_text("<b>tent</b>")
    expect(page.locator("#instances .problem-mark")).to_have_count(2)

    page.locator(".finding .proof a").first.click()
    expect(page.locator("#inspector")).to_contain_text("card declined")

    page.get_by_role("link", name="Open the run").click()
    expect(page.locator(".run-head .problem-link")).to_contain_text("A tool is called in a loop")
    page.locator(".run-title a").first.click()
    expect(page.locator("tr.run:has(.problem-mark) .prompt")).to_have_text(["Loops"])

    open_tab(page, "Timeline")  # its style sheet stays, and must not reach the findings
    open_tab(page, "Schedules")
    page.locator(".card .problem-link").click()
    expect(page.locator(".finding h2")).to_have_text(["A schedule failed"])
    expect(page.locator(".finding .summary")).to_have_css("max-height", "none")
    expect(page.locator("#tabs .problem-count")).to_have_text("2")
    open_tab(page, "Runs")
    expect(page.locator("tr.run")).to_have_count(2)
    assert not re.search("instance=|about=|of=", page.url)


def test_problems_that_a_flood_put_off_are_counted_when_it_ends(collector, visit):
    collector.send(*run("bad", status="error"))
    page = visit(collector)
    relayed = []

    def relay_with_lag(socket):
        def relay(status):
            relayed.append((socket, status))
            socket.send(json.dumps(json.loads(status) | {"lag": 50_000}))

        socket.connect_to_server().on_message(relay)

    page.route_web_socket("**/api/status*", relay_with_lag)
    page.clock.install()
    page.reload()
    expect(page.locator("#tabs .problem-count")).to_have_text("1")
    collector.send(*of("west", [job("execute", 0), job("error", 1, error="card declined")]))
    expect(page.locator("#view")).to_contain_text("card declined")
    page.clock.run_for(60_000)  # past every rest, so that no read is merely waiting its turn
    expect(page.locator("#tabs .problem-count")).to_have_text("1")
    socket, status = relayed[-1]
    socket.send(status)
    expect(page.locator("#tabs .problem-count")).to_have_text("2")


def test_a_runs_problems_have_that_runs_facts(collector, visit):
    for n in (1, 2, 3):
        tokens = span(f"r{n}", "llm", "chat", inputTokens=100 * n)
        failures = calls(f"r{n}", range(n), "tide", 30, status="error", error=f"no chart {n}")
        collector.send(*run(f"r{n}", tokens, failures, status="error", error=f"No order 1000{n}"))
    page = visit(collector, "tab=runs&run=r1")
    page.locator(".problem-link").click()
    failed = page.locator("[data-rule=run-failed]")
    expect(failed.locator(".summary")).to_contain_text("No order 10001")
    expect(failed).to_contain_text("100 tokens")
    expect(failed.locator(".times")).to_have_count(0)
    [last] = collector.column("select last_seq from runs where run_id = 'r1'")
    expect(failed.locator(".proof a")).to_have_text([f"#{last}"])
    expect(page.locator("[data-rule=tool-failing]")).to_contain_text(
        "1 of 1 call, most recently with: no chart 1"
    )
    failed.get_by_role("link", name="Also in 2 other runs").click()
    expect(failed).to_contain_text("600 tokens")
    expect(page.locator("[data-rule=tool-failing]")).to_contain_text("6 of 6 calls")


def test_a_run_shows_its_user_and_that_it_was_unanswered(collector, visit):
    asks = span("open", "llm", "chat", attributes={"user": "<b>kim</b>"})
    collector.send(*run("open", asks, status="unanswered", input="Tide?"), *run("done", at=2000))
    for narrowed in ("find=kim", "status=unanswered"):
        page = visit(collector, f"tab=runs&{narrowed}")
        expect(page.locator("tr.run .about")).to_have_text([re.compile("Tide.*user <b>kim</b>")])
    expect(page.get_by_role("button", name="Unanswered")).to_have_attribute("aria-pressed", "true")
    page.locator("a.prompt").click()
    expect(page.locator(".run-head")).to_contain_text("user <b>kim</b>")
    expect(page.locator(".run-head .badge.quiet")).to_contain_text("Unanswered")
    expect(page.locator(".chat")).to_contain_text("no answer followed")
