"""Change something, run, compare."""

import json

import pytest
from playwright.sync_api import expect

from tests.collector.stories import run, span
from tests.support import Collector, cli, event, open_tab, write_recording

pytestmark = pytest.mark.slow


def shopping(id, at, system="Be brief.", city="Paris", tokens=100, **more):
    asked = [{"role": "system", "content": system}, {"role": "user", "content": "Weather?"}]
    return run(
        id,
        span(id, "llm", "chat", at + 10, input=asked, inputTokens=tokens, costUsd=tokens / 1000),
        span(id, "tool", "weather", at + 100, input={"city": city}, status="error", error="down"),
        span(id, "tool", "weather", at + 200, input={"city": "Lyon"}),
        span(id, "tool", "weather", at + 300, 500, input={"city": city}),
        span(id, "retrieval", "docs", at + 310, 100, status="error", error="index is gone"),
        at=at, input="Weather?", **more,
    )  # fmt: skip


@pytest.fixture(scope="module")
def shop():
    collector = Collector()
    for sender, commit, events in (
        ("p1", "a" * 40, shopping("first", 0)),
        ("p2", "b" * 40, shopping("second", 5000, "Be very brief.", "Nice", 150)),
    ):
        events[0]["payload"]["commit"] = commit
        collector.send(*events, sender=sender, first=0)
    yield collector
    collector.stop()


def width(page, selector):
    return page.locator(selector).first.bounding_box()["width"]


def test_it_opens_on_runs_and_marks_restarts_commits_dates_and_empty_tabs(shop, visit):
    page = visit(shop, "")
    expect(page.locator(".run").first).to_contain_text("restartednow at bbbbbbb")
    expect(page.locator(".run").last).not_to_contain_text("restarted")
    expect(page.locator(".run .started").first).to_contain_text("23 ")
    expect(page.locator("#tabs [data-empty]")).to_contain_text(["Recovery", "Schedules", "Conn"])
    page.locator("main").get_by_role("searchbox").fill("aaaaaaa")
    expect(page.locator(".run")).to_have_count(1)
    open_tab(page, "Schedules")
    expect(page.locator(".fills")).to_contain_text("observability.schedule(")


def test_a_run_gets_the_room_and_its_panes_are_remembered(shop, visit):
    page = visit(shop, "tab=runs&run=first&sel=span:2")
    expect(page.locator("#instances")).to_be_hidden()
    expect(page.locator("#inspector .message").first).to_be_visible()
    assert width(page, ".track") > 200
    rows = page.locator(".virtual-list .bar-row")
    expect(rows.nth(2)).to_contain_text('city: "Paris"')
    expect(rows.nth(2).get_by_role("img", name="tool")).to_be_visible()
    assert [row.locator(".retry").count() for row in rows.all()] == [0, 0, 0, 0, 1, 0]
    expect(page.locator(".tool-call.error").last).to_contain_text("index is gone")
    before = width(page, ".chat")
    edge = page.locator(".splitter.chat-width").bounding_box()
    page.mouse.move(edge["x"] + 3, 400)
    page.mouse.down()
    page.mouse.move(edge["x"] - 97, 400)
    page.mouse.up()
    page.reload()
    expect(rows).to_have_count(6)
    assert width(page, ".chat") == pytest.approx(before - 100, abs=2)
    rows.nth(1).dispatch_event("dblclick")  # the driver of Firefox cannot click twice
    expect(page.get_by_role("button", name="Fit")).to_be_visible()
    assert width(page, ".track >> nth=1 >> i") > width(page, ".track") * 0.7


def test_two_runs_are_compared_as_diff_does_also_across_a_file(shop, visit, tmp_path):
    page = visit(shop, "tab=runs&run=second&pane=compare")
    told = json.loads(
        cli("diff", "--url", shop.url, "--run=first", "--run=second", "--format=json").stdout
    )
    [pair] = told["runs"]
    expect(page.locator(".comparison .callout")).to_have_text(
        f"First divergence: step {pair['first_divergence'] + 1}, chat"
    )
    expect(page.locator(".compared tbody tr:not(.differences)")).to_have_count(len(pair["steps"]))
    expect(page.locator(".differences ins").first).to_have_text("very ")
    expect(page.locator(".compared-totals")).to_contain_text("100 → 150 +50, +50%")
    assert [step["after"] and step["after"]["retry"] for step in pair["steps"]].count(1) == 1
    path = write_recording(tmp_path / "old.ndjson", shopping("old", 0, "Be very brief.", "Nice"))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="A file…").click()
    chooser.value.set_files(path)
    expect(page.locator(".comparison .callout")).to_have_text("The same steps.")
    page.goto(f"{shop.url}/#tab=runs")
    expect(page.locator(".run")).to_have_count(2)
    for box in page.locator(".tick input").all():
        box.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".compared-totals")).to_contain_text("100 → 150 +50")


def test_differences_that_are_left_out_can_be_opened(start_collector, visit):
    collector = start_collector()
    for id, kind in ("a", int), ("b", str):
        collector.send(*run(id, input="Count", output={name: kind(7) for name in "uvwxyz"}))
    page = visit(collector, "tab=runs&run=b&pane=compare&with=own:a")
    expect(page.locator(".differences")).to_contain_text("2 differences are cut or left out")
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".differences ins")).to_have_text(['"7"'] * 6)


def test_since_works_on_a_running_collector(shop):
    since = ("--url", shop.url, "--since", event("", 4000)["timestamp"])
    assert cli("query", "select run_id from runs", "--format=csv", *since).stdout.split() == [
        "run_id",
        "second",
    ]
    assert '"first"' not in cli("export", "-o", "-", *since).stdout


def test_an_interrupted_bar_ends_at_the_last_sign_of_life(collector, visit):
    events = run(
        "r", span("r", "tool", "done", 0, 1000), span("r", "tool", "cut", 500, None), took=None
    )
    collector.send(*events, sender="p", first=0)
    collector.send(event("devtools:client:unheard", 3_600_000, sender="p"))
    page = visit(collector, "tab=runs&run=r")
    expect(page.locator(".heading .scale")).to_have_text("01 s")
