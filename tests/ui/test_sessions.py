import json

import pytest
from playwright.sync_api import expect

from benchmarks.session_logs import SessionLog
from tests import large
from tests.collector.stories import tickets
from tests.kept import History, answer
from tests.support import open_tab

pytestmark = pytest.mark.slow


@pytest.fixture
def history(tmp_path, monkeypatch):
    return History(tmp_path, monkeypatch)


def prompts(page):
    return page.locator("a.prompt")


def test_a_search_leads_to_a_run_whose_address_outlives_the_collector(
    history, start_collector, visit
):
    events = answer("Hello", "r1", cost=0.5) + answer("Ship it", "r2", "<b>No</b> stock")
    history.keep(events, ["python", "<i>a b</i>"], exit_status=1, commit="c0ffee" * 6)
    history.keep(answer("Other"))
    first = start_collector()
    page = visit(first, "", expected="WebSocket")
    page.get_by_role("link", name="Or open an earlier session").click()
    newer, older = (page.locator("tr.session").nth(n) for n in range(2))
    expect(older.locator(".command")).to_have_text("python '<i>a b</i>'")
    expect(older.locator("td:nth-child(n+4):not(.comparing)")).to_have_text(
        ["c0ffeec", "✕1", "1 failed of2", "≥ $0.500", "✕1"]
    )
    expect(newer.locator(".cost")).to_have_text("–")
    page.get_by_label("Search prompts and errors").fill("no</B>")
    expect(page.locator(".hit mark")).to_have_text("No</b>")
    page.locator(".hit").click()
    expect(page.locator(".run-view")).to_contain_text("Ship it")
    expect(page.locator("#banners")).to_contain_text("· python '<i>a b</i>'")

    first.kill()
    expect(page.locator(".connection")).to_contain_text("unreachable")
    start_collector(port=first.port)
    expect(page.locator(".connection")).to_contain_text("Session")
    page.reload()
    expect(page.locator(".run-view")).to_contain_text("Ship it")
    page.get_by_role("link", name="All sessions").click()
    expect(page.locator(".hit")).to_have_count(1)
    page.get_by_role("button", name="Back to live").click()
    expect(page.locator(".welcome")).to_be_visible()


def test_any_two_sessions_are_compared(history, start_collector, visit):
    history.keep(answer("Same", "a", tool="oldest"), ["first"])
    history.keep(answer("Same", "b", tool="middle") + answer("More", "b2"), ["second"])
    history.keep(answer("Same", "c", tool="newest"), ["third"])
    page = visit(start_collector(), "tab=sessions")

    def compare(*places):
        for place in places:
            page.locator(".session input").nth(place).check()
        page.get_by_role("button", name="Compare", exact=True).click()

    compare(0, 2)
    expect(page.locator(".compared")).to_contain_text("oldest")
    expect(page.locator(".compared")).to_contain_text("newest")
    page.get_by_label("A session…").select_option(index=1)
    expect(page.locator(".compared")).to_contain_text("middle")

    page.get_by_role("link", name="Sessions", exact=True).click()
    compare(1, 2)
    page.get_by_role("link", name="Same").click()
    expect(page.locator(".compared")).to_contain_text("oldest")
    expect(page.locator(".compared")).to_contain_text("middle")


def test_a_batch_opens_with_what_changed_and_a_row_with_its_steps(history, start_collector, visit):
    for is_new in False, True:
        history.keep(tickets(is_new))
    page = visit(start_collector(), "tab=sessions")
    page.get_by_role("button", name="Compare with…").first.click()
    page.get_by_role("button", name="With this one").click()
    expect(page.locator(".batch-counts dd")).to_have_text(["20", "2", "5", "9", "2"])
    page.reload()
    expect(page.locator(".shared ins").first).to_have_text("exact.")
    rows = page.locator(".batch-rows tbody tr")
    expect(rows.first).to_contain_text("Now fails≈ See #4 (no")
    expect(rows.nth(3).locator("del, ins")).to_have_text(["ships.", "refunded."])
    expect(rows.filter(has_text="Only after")).to_contain_text("See #21 (<b>a leak</b>)")
    rows.first.locator("td").last.click()
    expect(page.locator(".differences").last).to_contain_text('input.order 1004 → "1004"')
    page.get_by_role("link", name="Before and after").click()
    rows.filter(has_text="Only before").click()
    expect(page.locator(".run-title")).to_contain_text("Please answer ticket 20")


def test_a_paused_page_offers_what_it_showed_before_a_restart(history, start_collector, visit):
    first = start_collector()
    first.send(*answer("Before", "1"))
    page = visit(first, "tab=runs", expected="WebSocket")
    expect(prompts(page)).to_have_text(["Before"])
    page.get_by_role("button", name="Pause").click()
    first.send(*answer("While paused", "2"))
    first.kill()
    second = start_collector("--no-history", port=first.port)
    expect(page.locator("#banners")).to_contain_text("The collector has restarted.")
    page.locator("#banners").get_by_role("link", name="Collector").click()
    expect(page.locator(".position")).to_have_text("3 of 6")
    expect(prompts(page)).to_have_text(["Before"])

    page.get_by_role("button", name="Back to live").click()
    second.send(*answer("Unkept"))
    expect(prompts(page)).to_have_text(["Unkept"])
    second.stop()
    start_collector(port=first.port)
    expect(page.locator("#banners")).to_contain_text("What this page showed was not kept.")


def test_it_says_when_nothing_is_kept_or_a_session_has_gone(history, start_collector, visit):
    history.folder.parent.write_text("a file in the folder's place")
    page = visit(start_collector(), "file=20260101-000000-00000001", expected=("WebSocket", "404"))
    expect(page.locator("#banners")).to_contain_text("is no longer kept")
    expect(page.locator("#banners")).to_contain_text("Nothing is kept: cannot write")
    page.get_by_role("link", name="Sessions", exact=True).click()
    expect(page.locator(".sessions")).to_contain_text("No session of this project is kept.")


def test_a_folder_of_logs_shows_its_progress_and_is_then_followed(start_collector, visit, history):
    collector = start_collector("open", history.keep(answer("Logged", error="boom")).path)
    collector.rows("from runs")
    page, sockets, asked = visit(collector, "tab=runs"), [], []
    status = collector.get("/api/status") | {"logs": {"read": 2, "total": 1200}, "rewrites": 0}

    def take_over(socket):
        sockets.append(socket)
        socket.send(json.dumps(status | {"progress": 0.2}))

    page.route_web_socket("**/api/status*", take_over)
    page.reload()
    page.on("request", lambda request: asked.append(request.url))
    expect(page.locator("#banners")).to_contain_text("2 of 1,200 logs, newest first")
    open_tab(page, "Problems")
    expect(page.locator(".problems")).to_contain_text("once all the logs have been read")
    assert not [url for url in asked if "read/problems" in url]
    sockets[0].send(json.dumps(status | {"isFollowing": True}))
    expect(page.locator(".connection")).to_contain_text("Following")
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator(".run-view")).to_contain_text("Logged")
    with page.expect_request(lambda one: "run_spans" in one.url):
        sockets[0].send(json.dumps(status | {"isFollowing": True, "rewrites": 1}))
    assert "run=run" in page.url


def test_a_log_that_grows_shows_in_the_page(start_collector, visit, history, tmp_path):
    log = SessionLog(tmp_path / "logs", 0, [large.text(0, 20_000)])
    log.add_prompts(1)
    page = visit(start_collector("open", tmp_path / "logs"), "tab=runs&sort=tokens&status=ok")
    expect(page.locator(".connection")).to_contain_text("Following")
    expect(prompts(page)).to_have_count(1)
    log.add_prompts(1)
    expect(prompts(page)).to_have_count(2)
    assert "status=ok" in page.url
