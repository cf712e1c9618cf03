"""Where a step waits or failed, and how long it has run."""

import pytest
from playwright.sync_api import expect

from tests.support import event, span, start_agent

pytestmark = pytest.mark.slow

HANG = """
    import threading
    def pay():
        threading.Event().wait()  # <b>for ever</b>
    with observability.span("job", "agent"), observability.span("pay", "tool"):
        pay()
"""


def test_a_hang_shows_its_line_and_a_clock_that_runs(visit, collector):
    with start_agent(HANG, collector.url) as agent:
        try:
            page = visit(collector, "tab=runs")
            expect(page.locator("tr.run .elapsed")).to_be_visible()
            page.locator("a.prompt").click()
            for place in (".chat", "#inspector"):
                line = page.locator(f"{place} .source-line").first
                expect(line).to_contain_text("threading.Event().wait()  # <b>for ever</b>")
            expect(page.locator("#inspector pre")).to_be_hidden()
            expect(page.locator(".elapsed")).to_have_count(5)
            clock = page.locator("#inspector .elapsed")
            expect(clock).not_to_have_text(clock.inner_text())
        finally:
            agent.kill()
    expect(page.locator("#inspector")).to_contain_text("Last seen at")
    expect(page.locator(".elapsed")).to_have_count(0)


def test_lines_open_the_chosen_editor_and_no_share_is_linked(visit, collector):
    source = [["//host/share/a.py:1 in main", None], ["/my shop/a#b.py:7 in pay", "raise Late"]]
    cause = {"relation": "cause", "error": "OSError", "source": [["C:\\shop\\db.py:3 in ask", "x"]]}
    stack = [place for place, _ in source]
    collector.send(span("pay", error="Late", stack=stack, source=source, causes=[cause]))
    page = visit(collector, "tab=runs&run=run&sel=span:1")
    links = page.locator("#inspector .source-line a")
    expect(links).to_have_text(["a#b.py:7", "db.py:3"])
    expect(links.first).to_have_attribute("href", "vscode://file/my%20shop/a%23b.py:7")
    expect(links.last).to_have_attribute("href", "vscode://file/C:/shop/db.py:3")
    page.get_by_label("The editor that links open").select_option("PyCharm")
    page.reload()
    expect(links.first).to_have_attribute("href", "pycharm://open?file=/my%20shop/a%23b.py&line=7")


def test_in_the_past_an_open_step_has_run_until_the_last_event(visit, collector):
    collector.send(
        event("span:start", spanId="a", runId="a"), event("rpc", 90_000), event("rpc", 1e6)
    )
    expect(visit(collector, "tab=runs&at=2").locator("tr.run .elapsed")).to_have_text("1 min 30 s…")
