"""Ways in which a page can mislead, or lose its user's work."""

import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.collector.stories import job, recovery, run, span
from tests.support import Collector, event, free_port, open_tab

pytestmark = pytest.mark.slow

ANSWER = (
    "Use **kwargs and **opts, *.py or *.js; **bold**.\n\n| a | b |\n|---|---|\n| x \\| y | `p|q` |"
)
REASON = "The upstream said no. " * 15 + "THE END"


@pytest.fixture(scope="module")
def busy():
    collector = Collector()
    runs = [
        one
        for n in range(300)
        for one in run(
            f"r{n}", at=n * 10, took=5, input=f"{'needle' * (n < 3)} question {n}",
            costUsd=(1000 if n == 0 else 999 if n == 200 else n),
            conversationId="c" if n < 70 else None,
        )
    ]  # fmt: skip
    failed = [
        one
        for id in ("bad1", "bad2")
        for one in run(id, span(id, "tool", "pay", status="error", error="Declined: card expired"),
                       status="error", error="Wrapped: Declined: card expired")
    ]  # fmt: skip
    chat = run(
        "chat", span("chat", "tool", "wallet", output={"card": {"last4": "4242"}}),
        span("chat", "llm", "chat", 20, output=ANSWER),
    )  # fmt: skip
    parallel = [span("wide", "tool", f"t{n}", 10, 600_000 if n == 19 else 50) for n in range(20)]
    many = [
        span("wide", "llm", "often", n, 90_000 if n == 7 else 1, output="Hm.") for n in range(100)
    ]
    collector.send(
        *runs, *failed, *chat, event("rpc", method="put", id=3), event("rpc", method="get"),
        *(job("create", n, f"j{n}", f"callback{n}") for n in range(30)),
        *recovery(10, "exhausted", maxAttempts=10, reason=REASON),
        *({**one, "name": "wide"} for one in run("wide", *parallel, *many, took=600_020)),
    )  # fmt: skip
    yield collector
    collector.stop()


def exported(page, count):
    page.get_by_text("Export", exact=True).click()
    offer = page.get_by_role("button", name="What the filters show")
    expect(offer).to_contain_text(count)
    with page.expect_download() as download:
        offer.click()
    expect(page.get_by_text("Export", exact=True)).to_be_focused()
    return [
        json.loads(line)["event"] for line in download.value.path().read_text().splitlines()[1:]
    ]


def test_an_export_holds_only_what_is_shown(busy, visit):
    page = visit(busy, "tab=runs&find=needle")
    assert {one["payload"]["runId"] for one in exported(page, "Runs: 3 · 6 events")} == {
        "r0",
        "r1",
        "r2",
    }
    page.goto(f"{busy.url}/#tab=schedules&callback=callback7")
    events = [one for one in exported(page, "Schedules: 1") if one["type"] != "devtools:omitted"]
    assert [one["payload"]["id"] for one in events] == ["j7"]
    page.goto(f"{busy.url}/#tab=stream&at=0")
    page.get_by_text("Export", exact=True).click()
    expect(page.get_by_role("button", name="What the filters show 0 events")).to_be_disabled()
    assert busy.request("GET", '/api/export?filters={"at":0}')[1].count(b"\n") == 1


def test_runs_sort_truly_and_what_can_be_read_can_be_found(busy, visit):
    page = visit(busy, "tab=runs&sort=cost")
    expect(page.locator(".run .cost")).to_contain_text(["$1000.00", "$999.00", "$299.00"])
    expect(page.locator(".run .cost").nth(1)).to_have_text("$999.00")
    page.locator("main").get_by_role("searchbox").fill("Shop/wide")
    expect(page.locator(".run")).to_have_count(1)
    page.locator("main").get_by_role("searchbox").fill("card expired")
    expect(page.locator(".run")).to_have_count(2)
    open_tab(page, "Stream")
    for search in ('method: "put"', '"put", id: 3', '"method":"put"'):
        page.locator("main").get_by_role("searchbox").fill("nothing at all")
        expect(page.locator(".matches")).to_have_text("0 events")
        page.locator("main").get_by_role("searchbox").fill(search)
        expect(page.locator(".matches")).to_have_text("1 event")


def test_the_chat_shows_text_as_it_is(busy, visit):
    page = visit(busy, "tab=runs&run=chat")
    expect(page.locator(".tool-call")).to_contain_text('"last4":"4242"')
    expect(page.locator(".markdown p")).to_have_text("Use **kwargs and **opts, *.py or *.js; bold.")
    expect(page.locator(".markdown td")).to_have_text(["x | y", "p|q"])


def test_scroll_page_and_unsent_text_are_kept(busy, visit):
    page = visit(busy, "tab=runs")
    rows = page.locator(".run-rows")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("61–120")
    expect(rows).to_have_js_property("scrollTop", 0)
    rows.evaluate("list => new Promise(done => { list.onscroll = done; list.scrollTop = 700 })")
    page.locator(".run").nth(20).dispatch_event("click")  # a driver may scroll before it clicks
    expect(page.locator(".run-head")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator(".pager")).to_contain_text("61–120")
        expect(rows).to_have_js_property("scrollTop", 700)
    open_tab(page, "SQL")
    page.get_by_role("textbox").fill("select 'unsent'")
    page.get_by_label("Language").select_option("ko")
    expect(page.locator("#tabs")).to_contain_text("타임라인")
    expect(page.get_by_role("textbox")).to_have_value("select 'unsent'")
    expect(page.locator("header select")).to_be_focused()
    page.goto(f"{busy.url}/#tab=problems")
    expect(page.locator("[data-rule=run-failed]")).to_contain_text("도구의 오류로")


def test_a_reload_keeps_the_place_in_a_run_and_in_the_stream(busy, visit):
    scroll = "list => new Promise(done => { list.scrollTop = 300; requestAnimationFrame(done) })"
    page = visit(busy, "tab=runs&run=wide")
    page.locator(".bar-row", has_text="often").first.click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".chat .pager")).to_contain_text("51–100")
    panes = page.locator(".chat"), page.locator(".waterfall .virtual-list")
    for pane in panes:
        pane.evaluate(scroll)
    page.reload()
    expect(page.locator(".chat .pager")).to_contain_text("51–100")
    for pane in panes:
        expect(pane).to_have_js_property("scrollTop", 300)

    page = visit(busy)
    stream, follow = page.locator(".virtual-list"), page.get_by_role("button", name="Follow")
    stream.evaluate(scroll)
    expect(follow).to_have_attribute("aria-pressed", "false")
    page.reload()
    expect(stream).to_have_js_property("scrollTop", 300)
    expect(follow).to_have_attribute("aria-pressed", "false")
    page.locator(".event[role=option]").nth(12).click()
    page.locator("#inspector").get_by_role("button", name="Close").press("Enter")
    expect(stream).to_be_focused()


def test_a_link_leads_to_the_thing_itself(busy, visit):
    page = visit(busy, "tab=runs&run=bad1")
    page.locator(".problem-link").click()
    page.locator("[data-rule=run-failed]").get_by_role("link", name="Open the run").click()
    expect(page).to_have_url(re.compile("run=bad1"))
    page.get_by_role("button", name="Compare").click()
    open_tab(page, "Problems")
    page.locator("[data-rule=run-failed]").get_by_role("link", name="Open the run").click()
    expect(page.locator("#inspector h2")).to_contain_text("pay")
    [seq] = busy.column("select first_seq from schedules where schedule_id = 'j27'")
    page.goto(f"{busy.url}/#tab=sql&sel=schedule:{seq}")
    page.locator("#inspector").get_by_role("link", name="Schedules").click()
    expect(page.locator(".card[aria-current]")).to_contain_text("j27")


def test_the_slow_thing_stands_out_in_the_timeline(busy, visit):
    page = visit(busy, "tab=timeline")
    expect(page.locator(".slowest tbody tr")).to_contain_text(["answer", "t19", "often"])
    assert busy.request("POST", "/api/read/timeline_extent", {})[1][0]["gaps"] == []
    lanes = page.evaluate("""async () => {
        const { layOut } = await import("./static/views/timeline/layout.js");
        const spans = [..."abcdefghij"].flatMap((instance) => Array.from({ length: 20 }, (_, seq) =>
            ({ instance, seq, span_id: instance + seq, start: 0, end: seq === 19 ? 900 : 5 })));
        return layOut([..."abcdefghij"], { spans, marks: [], density: [] });
    }""")
    assert all(19 in [one["seq"] for one in lane["spans"]] for lane in lanes)


def test_a_hang_stands_out_in_the_timeline_and_a_killed_step_does_not(collector, visit):
    killed = run(
        "k", span("k", "tool", "cut", 500, None), span("k", "tool", "a", 0, 900), took=None
    )
    collector.send(*killed, sender="p", first=0)
    collector.send(event("devtools:client:unheard", 8000, sender="p"))
    hung = run("h", span("h", "tool", "reserve", 10_000, None), at=9000, took=None)
    collector.send(*hung, *run("later", at=500_000, took=40_000))
    page = visit(collector, "tab=timeline")
    expect(page.locator(".slowest tbody tr").nth(1)).to_contain_text(re.compile("reserve.*…"))
    assert collector.request("POST", "/api/read/timeline_extent", {})[1][0]["gaps"] == []
    drawn = page.evaluate(
        """async (lanes) => {
        const { fetchLanes } = await import("./static/views/timeline/data.js");
        const view = { scale: { time: (ms) => ms }, start: 0, end: 4e12, width: 800 };
        return (await fetchLanes(view, lanes))[0].spans.find((span) => span.name === "cut");
    }""",
        collector.column("select distinct instance from spans"),
    )
    assert drawn["end"] - drawn["start"] == 400


def test_sql_gives_right_values_and_the_real_reason(busy, visit):
    page = visit(busy, "tab=sql", expected="400")

    def ask(sql):
        page.get_by_role("textbox").fill(sql)
        page.keyboard.press("Control+Enter")

    ask("""from (values ('{"a":1}'::json, 0.12345678901234567891), (null, 2)) t(label, n)""")
    expect(page.locator(".bars .clipped")).to_have_text(['{"a":1}', "NULL"])
    expect(page.locator(".result td.figure").first).to_have_text("0.12345678901234567891")
    ask("pivot spans on status using count(*) group by kind")
    expect(page.get_by_role("alert")).to_contain_text("List the values of a PIVOT")
    ask("pivot spans on status in ('ok') using count(*) group by kind")
    expect(page.locator(".result th")).to_have_text(["kind", "ok"])


def test_a_long_recovery_is_readable_and_the_focus_comes_back(busy, visit):
    page = visit(busy, "tab=recovery", viewport={"width": 1280, "height": 800})
    is_whole = "one => one.scrollWidth <= one.clientWidth"
    assert page.locator(".attempts").evaluate(is_whole)
    assert page.locator(".step .why").last.evaluate(is_whole)
    page.get_by_role("button", name="Keyboard").click()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Keyboard")).to_be_focused()


def test_a_live_run_stays_in_view_after_a_reload_and_past_fifty_items(collector, visit):
    def step(n):
        return span("r", "llm", "chat", n * 10, 5, output=f"Said {n}.\n\nAnd more.")

    collector.send(
        *run("r", *map(step, range(45)), span("r", "llm", "open", 450, None, id="a"), took=None)
    )
    page = visit(collector, "tab=runs&run=r")
    expect(page).to_have_url(re.compile("sel=span"))
    page.reload()
    expect(page.locator(".turn").last).to_be_in_viewport()
    later = [one for n in range(46, 60) for one in step(n)]
    collector.send(
        event("span:end", 455, spanId="a", runId="r"),
        *later,
        *span("r", "llm", "next", 700, None, id="b"),
    )
    collector.send(event("span:delta", 701, spanId="b", runId="r", text="Still going"))
    expect(page.get_by_text("Still going").first).to_be_in_viewport()
    expect(page.locator("#inspector h2")).to_contain_text("next")


def test_following_rests_on_the_last_step_between_two_and_ends_at_the_answer(collector, visit):
    steps = [span("r", "llm", f"call {n}", n * 10, 5, output=f"Said {n}.") for n in range(45)]
    collector.send(*run("r", *steps, took=None))
    page = visit(collector, "tab=sql")
    [ended] = collector.column("select epoch_ms(max(ended_at)) from spans")
    page.clock.set_fixed_time(ended / 1000 + 1)
    page.goto(f"{collector.url}/#tab=runs&run=r")
    expect(page.locator(".bar-row[aria-selected=true]")).to_contain_text("call 44")
    page.clock.set_fixed_time(ended / 1000 + 60)
    expect(page.locator(".bar-row[aria-selected=true]")).to_contain_text("answer")
    answer = "A line.\n\n" * 30 + "The end."
    collector.send(event("span:end", 500, spanId="r", runId="r", status="ok", output=answer))
    expect(page.locator(".chat").get_by_text("The end.")).to_be_in_viewport()


def test_playing_ends_with_resume_and_keeps_to_the_visible_events(collector, visit):
    collector.send(*(event("tick", n * 1000, n=n) for n in range(400)))
    page = visit(collector, "tab=stream&after=100&at=400")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page).to_have_url(re.compile(r"at=1\d\d"))
    expect(page.locator(".position")).to_contain_text("of 300")
    page.get_by_role("button", name="Resume").click()
    collector.send(event("later", 500_000))
    expect(page.locator(".matches")).to_have_text("301 events")
    expect(page.locator(".connection")).to_contain_text("Live")
    page.keyboard.press("p")
    page.get_by_role("slider").focus()
    page.keyboard.press(",")
    expect(page.locator(".position")).to_contain_text("300 of 301")


def test_marks_filters_and_the_token_belong_to_their_own_collector(start_collector, visit):
    first = start_collector("--token", "one", port=(port := free_port()))
    page = visit(first, "tab=stream", expected=("401", "ws://"), query="?token=one")
    snippet = page.locator(".welcome pre").first.inner_text()
    subprocess.run([sys.executable, "-c", f"{snippet}\nobservability.emit('old')"], check=True)
    expect(page.locator(".matches")).to_have_text("1 event")
    page.locator("main").get_by_role("searchbox").fill("old")
    page.get_by_role("button", name="Clear").click()
    address = page.url
    first.stop()
    second = start_collector("--token", "two", port=port)
    expect(page.locator("#banners")).to_contain_text("refuses this page's token")
    page.goto(f"{second.url}/?token=wrong")
    expect(page.locator("body")).to_contain_text("The token is missing or wrong.")
    body = {"v": 1, "events": [{"channel": "c", "event": event("new")}]}
    second.request("POST", "/ingest?token=two", body)
    page.goto(address.replace("/#", "/?token=two#"))
    expect(page.locator(".matches")).to_have_text("1 event")
