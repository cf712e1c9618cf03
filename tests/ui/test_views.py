"""Each view, on real captures."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import Collector, capture, event, open_tab, wait_for

STORIES = ["mixed-a", "recovery-exhausted", "fiber-interrupted", "abnormal-close"]


@pytest.fixture(scope="module")
def stories():
    collector = Collector("open", *map(capture, STORIES))
    yield collector
    collector.stop()


def test_stream_filters_and_back(visit, stories):
    page = visit(stories)
    matches = page.locator(".matches")
    [[everything, errors, fibers]] = stories.rows(
        "select count(*), count(*) filter (level = 'error'),"
        " count(*) filter (level = 'error' and channel = 'agents:fiber') from events"
    )
    expect(matches).to_have_text(f"{everything} events")
    page.get_by_role("button", name="Errors only").click()
    expect(matches).to_have_text(f"{errors} events")
    page.get_by_role("button", name=f"fiber {fibers}").click()
    expect(page.get_by_role("option").filter(has_text="fiber:")).to_have_count(fibers)
    page.get_by_label("Search events").fill("BAD ROW")
    expect(matches).to_have_text("1 event")
    wait_for(lambda: "q=BAD" in page.evaluate("location.hash"))
    page.reload()
    expect(page.locator(".virtual-list .event")).to_contain_text("bad row 17")
    page.go_back()
    expect(matches).to_have_text(f"{errors} events")


def test_the_keyboard_walks_the_stream(visit, stories):
    page = visit(stories)
    for key in ("Home", "j", "ArrowDown", "k"):
        page.keyboard.press(key)
    expect(page.locator("#inspector")).to_contain_text("#2")
    expect(page.locator("#event-2")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.locator("#inspector")).to_be_hidden()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Go to a view")


def test_the_instance_list_filters_every_view(visit, stories):
    page = visit(stories, "tab=stream&sql=select distinct instance from spans")
    page.get_by_label("Find an instance").fill("TICKET-51")
    expect(page.locator("a.instance")).to_have_count(2)
    expect(page.locator(".error-count")).to_have_text("✕ 2")
    page.locator("a.instance").last.click()
    expect(page.locator(".matches")).to_have_text("19 events")
    for tab, rows in [
        ("Timeline", ".slowest tbody tr"),
        ("Recovery", ".incident"),
        ("Connections", ".sockets tbody tr"),
        ("SQL", ".result tbody tr"),
    ]:
        open_tab(page, tab)
        expect(page.locator(rows)).to_have_text([re.compile("ticket-51")])
    open_tab(page, "Schedules")
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator(".card").first).to_be_hidden()  # both are the SDK's own


def test_recovery(visit, stories):
    page = visit(stories, "tab=recovery&instance=SupportChat/ticket-51")
    incident = page.locator(".incident")
    expect(incident.locator("summary")).to_contain_text("2 attempts, limit 3")
    expect(incident.locator(".badge")).to_contain_text("Exhausted")
    steps = ["Detected", "Attempt", "Scheduled", "Attempt", "Exhausted", "Failed"]
    expect(incident.locator(".step a")).to_have_text(steps)
    expect(incident.locator(".step").nth(3)).to_contain_text("+2.41 s")
    expect(incident.locator("q")).to_contain_text("Your order 주문")
    expect(page.locator(".turns tbody tr")).to_have_text([re.compile("Interrupted.*stalled")] * 2)


def test_schedules(visit, stories):
    page = visit(stories, "tab=schedules")
    expect(page.locator(".callout")).to_contain_text("11 schedules of reindex")
    group = page.locator(".group")
    expect(group.filter(has_text="chargeCard")).to_contain_text(
        re.compile("Failed.*gateway timeout")
    )
    expect(group.filter(has_text="syncLedger")).to_contain_text("No error since")
    expect(group.filter(has_text="heartbeat")).to_contain_text("Runs7Observed interval1.95 s")
    expect(group.filter(has_text="heartbeat").locator("path.ok")).to_have_attribute("d", "")
    page.get_by_role("link", name="Show all").click()
    expect(page.locator(".card")).to_have_count(11)


def test_connections(visit, stories):
    rows = visit(stories, "tab=connections").locator(".sockets tbody tr")
    expect(rows.filter(has_text="mobile-7").last).to_contain_text("329 ms1006 Dropped without")
    expect(rows.filter(has_text="OrderAgent/importer").last).to_contain_text("Lost")


def test_timeline_zooms_and_selects(visit, stories):
    page = visit(stories, "tab=timeline&instance=SupportChat/ticket-52")
    lanes = page.locator(".lanes canvas").last
    expect(page.locator(".slowest tbody tr")).to_contain_text("30.5 s")
    lanes.click(position={"x": 250, "y": 43})
    expect(page.locator("#inspector")).to_contain_text("The model's stream stalled")
    whole = page.locator(".window").inner_text()
    page.keyboard.press("w")
    expect(page.locator(".window")).not_to_have_text(whole)
    page.get_by_role("button", name="Fit all").click()
    expect(page.locator(".window")).to_have_text(whole)


def test_the_lanes_of_a_narrow_timeline_can_be_paged(visit, collector):
    collector.send(*(event("rpc", at, name=f"shop-{at}") for at in range(20)))
    page = visit(collector, "tab=timeline", viewport={"width": 380, "height": 800})
    expect(page.get_by_role("button", name="Next")).to_be_in_viewport(ratio=1)


def test_idle_gaps_fold_and_a_stall_does_not(stories):
    def gaps(instance):
        return stories.request("POST", "/api/read/timeline_extent", {"instance": instance})[1][0][
            "gaps"
        ]

    assert gaps("SupportChat/ticket-52") == []
    assert len(gaps("SupportChat/ticket-51")) == 1


def test_the_inspector_links_one_thing_across_views(visit, stories):
    page = visit(stories, "q=gateway timeout")
    page.locator(".virtual-list .event").click()
    page.locator("#inspector").get_by_role("link", name="Schedules").click()
    expect(page.locator(".card[aria-current]")).to_contain_text("gateway timeout")
    page.locator("#inspector").get_by_role("link", name="Stream").click()
    expect(page.locator(".event[aria-selected=true]")).to_contain_text("schedule:create")


def test_sql(visit, stories):
    page = visit(stories, "tab=sql", expected="400")
    page.get_by_role("button", name="Events by type").click()
    expect(page.locator(".bars i")).to_have_count(15)
    page.get_by_label("SQL").fill("values ('a', 0.0004::double), ('b', 1500)")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".bars .figure")).to_have_text(["0.0004", "1,500"])
    page.get_by_label("SQL").fill("select nope")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("Binder Error")
    sql = "select incident_id, '=1+1' as f, 2::hugeint << 70 as n from incidents"
    sql += " where status = 'exhausted'"
    page.get_by_label("SQL").fill(sql)
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".result td").last).to_have_text(str(2**71))
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download CSV").click()
    assert Path(saved.value.path()).read_text("utf-8-sig").endswith(f",'=1+1,{2**71}\n")
    expect(page.locator(".sql-guide").get_by_role("button", name="select nope")).to_be_visible()
    page.locator(".result button").click()
    expect(page.locator(".incident[aria-current]")).to_contain_text("Exhausted")


def test_export_follows_the_filters(visit, stories):
    page = visit(stories, "errors=1&instance=SupportChat/ticket-51")
    for label, events in [
        ("What the filters show", 3),  # two errors, and the report of what they lack
        ("Everything", stories.get("/health")["total"]),
    ]:
        page.get_by_text("Export").click()
        with page.expect_download() as saved:
            page.get_by_role("button", name=label).click()
        assert Path(saved.value.path()).read_bytes().count(b"\n") == 1 + events


def test_time_travel(visit, stories):
    [exhausted] = stories.column("select seq from events where type = 'chat:recovery:exhausted'")
    page = visit(stories, "tab=recovery&instance=SupportChat/ticket-51")
    status = page.locator(".incident .badge")
    page.get_by_label("Position in the recording").fill(str(exhausted - 1))
    expect(status).to_contain_text("Recovering")
    page.get_by_label("One event on").click()
    expect(status).to_contain_text("Exhausted")
    page.get_by_label("One event back").click()
    expect(status).to_contain_text("Recovering")
    expect(page.locator(".counts .events")).to_have_text(f"{exhausted - 1} events")
    page.get_by_label("Speed").select_option("100")
    page.get_by_role("button", name="Play").click()
    total = stories.get("/health")["total"]
    expect(page.locator(".position")).to_have_text(f"{total} of {total}")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
