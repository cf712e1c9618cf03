"""`--break`, driven from the page. tests/collector/replay/test_breakpoints.py has the rest."""

import json
import shlex

import pytest
from playwright.sync_api import expect

from tests.collector.replay.pausing import Provider, Session
from tests.support import press_copy

pytestmark = pytest.mark.slow

ENDED = "404"  # a pause may end between the status that lists it and the page's read
LEAVES = "the rest of this conversation goes to the provider and is billed"


@pytest.fixture
def session(own_collector, tmp_path):
    session = Session(own_collector, Provider(), tmp_path)
    yield session
    session.close()


def press(page, name):
    page.locator("main").get_by_role("button", name=name, exact=True).click()


def test_a_failed_run_is_replayed_to_its_bad_step_and_reworded(visit, session):
    session.write('loop("Refund mine", by_urllib)')
    session.start("run")
    session.finish(1)
    _, original = session.provider.requests
    session.provider.take()

    page = visit(session.collector, "tab=runs", expected=ENDED)
    page.get_by_role("link", name="Refund mine").click()
    offer = page.locator("#inspector section").filter(has_text="Pause here")
    page.locator(".chat").get_by_role("link", name="refund", exact=True).click()
    expect(offer).to_contain_text("Replays up to this tool")
    page.locator(".waterfall .bar-row", has_text="gpt-4o-mini").last.click()
    expect(offer).to_contain_text("Replays up to this call")
    words = shlex.split(press_copy(offer.get_by_role("button")))
    session.start(*words[1 : words.index("--break") + 2])

    page.locator("#banners").get_by_role("link", name="Go to the pause").click()
    expect(page).to_have_title("⏸ Paused · agents-devtools")
    expect(page.get_by_role("radio", name="Recorded reply")).to_be_checked()
    page.get_by_label("2 · user").fill("Refund 8")
    going_on = page.locator(".going-on")
    expect(going_on).to_contain_text("This choice ignores your edit")
    diff = "@@ messages[1].content @@\n-Refund mine\n+Refund 8"
    assert press_copy(page.locator(".edit .copy", has_text="Cop")) == diff
    page.reload()
    expect(page.get_by_label("2 · user")).to_have_value("Refund 8")
    assert session.provider.requests == []

    page.get_by_label("How many tries").select_option("3")
    press(page, "Try")
    expect(page.locator(".reply", has_text="1,000 tokens in, 100 out$0.000210")).to_have_count(4)
    original["messages"][1]["content"] = "Refund 8"
    assert session.provider.requests == [original] * 3
    page.get_by_role("radio", name="Try 2").check()
    expect(going_on.locator(".callout")).to_contain_text([LEAVES])
    press(page, "Continue")
    assert session.finish() == ["paid 10 for 8", "Done: paid 10 for 8"]
    assert session.provider.take() == [("Refund 8", 4)] * 3 + [("Refund 8", 6)]

    expect(page.locator(".ending")).to_contain_text("OKDone: paid 10 for 8")
    page.get_by_role("link", name="Show the run").click()
    expect(page.locator(".chat .edit-mark")).to_have_text(["✎ edited, try 2", "✎ edited, try 1"])
    page.locator(".waterfall .bar-row", has_text="edited, try 2").click()
    expect(page.locator("#inspector .diff ins")).to_have_text("+Refund 8")
    page.goto(f"{page.url}&pane=compare")
    expect(page.locator(".compared .diff ins")).to_have_text(["+Refund 8"] * 4)


def test_an_edit_changes_nothing_else_and_a_tool_gets_a_typed_result(visit, session):
    session.write("""
        SETTINGS = {"top_p": 1.0, "seed": 2**63 - 1, "logit_bias": {"9": 1, "2": -1}}
        loop("Be\\r\\nquick. Refund 7", lambda body: by_urllib(SETTINGS | body))
    """)
    session.start("run", "--break", "1")
    page = visit(session.collector, "tab=paused", expected=ENDED)
    page.get_by_label("2 · user").press("Control+End")
    page.keyboard.type("1")  # outside a field, this key opens the first tab
    press(page, "Step")

    expect(page.get_by_role("radio", name="Run the tool")).to_be_checked()
    sent = json.dumps(session.provider.requests[0])
    assert sent.startswith(
        '{"top_p": 1.0, "seed": 9223372036854775807, "logit_bias": {"9": 1, "2": -1}, "model"'
    )
    expect(page.get_by_label("order")).to_have_value("71")
    page.get_by_role("radio", name="Give a result").check()
    page.get_by_role("textbox", name="Result").fill("42")
    press(page, "Continue")
    assert session.finish() == ["paid 10 for 71", "Done: paid 10 for 71"]
    assert session.provider.requests[-1]["messages"][3]["content"] == "42"
    assert session.provider.take() == [("Be\r\nquick. Refund 71", size) for size in (2, 4, 6)]
    page.get_by_role("link", name="Show the run").click()
    expect(page.locator(".chat .tool-call .edit-mark")).to_have_text("✎ typed result")
