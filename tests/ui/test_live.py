"""The page beside a running collector."""

import pytest
from playwright.sync_api import expect

from tests.support import capture, event, finish_agent, open_tab, press_copy, span, start_agent

pytestmark = pytest.mark.slow


def types(page):
    return page.locator(".virtual-list .type")


def drop(page, path):
    """As the operating system does it, through the browser's own drag events."""
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})


def test_a_real_agent_is_seen_while_it_works(collector, visit, tmp_path):
    page = visit(collector)
    expect(page.locator(".welcome")).to_contain_text(f'devtools("{collector.url}")')
    source = """
        with observability.span("search", kind="tool", input={"id": 2**70}) as span:
            input()
            span.set(output="found")
    """
    agent = start_agent(source, collector.url, folder=tmp_path)
    page.get_by_role("option").filter(has_text="span:start").click()
    inspector = page.locator("#inspector")
    inspector.get_by_role("link", name="Timeline").click()
    expect(inspector.locator(".badge")).to_contain_text("Running")
    expect(inspector).to_contain_text(str(2**70))
    expect(inspector).to_contain_text("It waits for a person")
    arguments = inspector.locator("section[data-key=Arguments] > .section-head")
    assert str(2**70) in press_copy(arguments.get_by_role("button"))
    agent.stdin.write("\n")
    finish_agent(agent)
    expect(inspector.locator(".badge")).to_contain_text("OK")
    expect(inspector).to_contain_text("found")


def test_a_redraw_does_not_take_back_copied(collector, visit):
    collector.send(span("look", kind="tool", input={"text": "a" * 1000}))
    page = visit(collector, "sel=span:1")
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    button = page.locator("section[data-key=Arguments] > .section-head button")
    button.click()
    expect(button).to_have_text("Copied")
    page.get_by_role("button", name="Show all 1,000 characters").click()
    expect(page.locator("#inspector")).to_contain_text("a" * 1000)
    expect(button).to_have_text("Copied")
    page.clock.resume()
    expect(button).to_have_text("Copy")


def test_pause_freezes_every_view_and_clear_deletes_nothing(collector, visit):
    collector.send(event("connect", connectionId="c"))
    page = visit(collector)
    expect(page.locator("#playback")).to_be_hidden()
    page.get_by_role("button", name="Pause").click()
    collector.send(event("disconnect", 5, connectionId="c", code=1000))
    expect(page.locator(".position")).to_have_text("1 of 2")
    expect(types(page)).to_have_text(["connect"])
    open_tab(page, "Connections")
    expect(page.locator(".sockets .badge")).to_contain_text("Open")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".sockets .badge")).to_contain_text("Closed")
    open_tab(page, "Stream")
    page.get_by_role("button", name="Clear").click()
    collector.send(event("later"))
    expect(types(page)).to_have_text(["later"])
    page.get_by_role("button", name="Show them").click()
    expect(types(page)).to_have_text(["connect", "disconnect", "later"])


def test_the_page_recovers_from_a_restart(start_collector, visit, tmp_path):
    first = start_collector("--record", tmp_path / "s.ndjson")
    first.send(event("a"))
    page = visit(first, expected="WebSocket")
    first.kill()
    expect(page.locator(".connection")).to_contain_text("unreachable")
    second = start_collector("--record", tmp_path / "s.ndjson", port=first.port)
    second.send(event("b"))
    expect(types(page)).to_have_text(["a", "b"])
    second.stop()
    start_collector(port=first.port).send(event("x"), event("y"), event("z"))
    expect(types(page)).to_have_text(["x", "y", "z"])


def test_a_refresh_moves_neither_scroll_nor_selection_nor_focus(collector, visit):
    for _ in range(4):
        collector.send(*[event("old")] * 5000)
    page = visit(collector)
    expect(page.locator("#event-20000")).to_be_in_viewport()
    page.locator(".virtual-list").evaluate("list => list.scrollTop = 8185 * 24")
    page.locator("#event-8195").click()
    expect(page.locator("#inspector")).to_contain_text("#8195")
    page.get_by_label("Search events").focus()
    before = page.locator("#event-8195").bounding_box()
    collector.send(*[event("new")] * 100)
    expect(page.locator(".matches")).to_have_text("20,100 events")
    assert page.locator("#event-8195[aria-selected=true]").bounding_box() == before
    expect(page.get_by_label("Search events")).to_be_focused()
    assert page.evaluate("document.querySelectorAll('*').length") < 1000
    page.get_by_role("button", name="Follow").click()
    expect(page.locator("#event-20100")).to_be_in_viewport()


def test_a_dropped_file_opens_apart_and_live_misses_nothing(collector, visit, tmp_path):
    collector.send(event("before"))
    page = visit(collector, expected="400")
    (tmp_path / "notes.txt").write_text("not events")
    drop(page, tmp_path / "notes.txt")
    expect(page.get_by_role("alert")).to_contain_text("notes.txt is not a recording")
    expect(types(page)).to_have_text(["before"])
    (tmp_path / "한 torn.ndjson").write_bytes(capture("mcp-failure").read_bytes() + b'{"v":1,"se')
    drop(page, tmp_path / "한 torn.ndjson")
    expect(page.locator("#banners")).to_contain_text("Showing 한 torn.ndjson")
    page.get_by_text("1 line could not be read").click()
    expect(page.get_by_text("Line 6: the JSON is cut short")).to_be_visible()
    collector.send(event("meanwhile"))
    expect(types(page)).to_have_count(5)  # the last reports the loss
    page.get_by_role("button", name="Back to live").click()
    expect(types(page)).to_have_text(["before", "meanwhile"])


def test_losses_are_shown_by_place(start_collector, visit):
    collector = start_collector("--buffer-size", 1)
    collector.send(event("devtools:dropped", count=5))
    collector.request("POST", "/ingest", {"v": 1, "events": [{}, {}]})
    page = visit(collector)
    page.get_by_text("7 lost").click()
    expect(page.locator(".losses dd")).to_have_text(["5", "2", "1"])


def test_the_inspector_shows_state_changes_and_large_values_on_demand(collector, visit):
    pixel = "data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="
    collector.send(
        event("state:update", snapshot={"same": 1, "count": 1, "gone": None}),
        event("state:update", name="west", snapshot={"count": 9}),
        event("state:update", snapshot={"same": 1, "count": 2}, text="a" * 999 + "z", image=pixel),
    )
    inspector = visit(collector, "sel=event:3").locator("#inspector")
    expect(inspector.locator(".changes tbody tr")).to_have_text(["count12", "gonenull"])
    expect(inspector).not_to_contain_text("az")
    expect(inspector.locator("img")).to_have_count(0)
    inspector.get_by_role("button", name="Show all 1,000 characters").click()
    inspector.get_by_role("button", name="Show image").click()
    expect(inspector).to_contain_text("az")
    expect(inspector.locator("img")).to_have_js_property("naturalWidth", 1)
