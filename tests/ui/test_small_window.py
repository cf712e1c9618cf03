"""A window of 900 by 700 pixels, with four banners and the player."""

import pytest
from playwright.sync_api import expect

from tests.support import event, span, write_recording

pytestmark = pytest.mark.slow

REASON = "its class has changed, " * 6 + "THE END"


def test_a_run_has_most_of_the_window_and_no_banner_is_lost(start_collector, visit, tmp_path):
    events = [
        event("devtools:integration", integration="crewai", reason=REASON),
        span("root", None, 0, 9, kind="agent", input="Hello"),
        span("call", "root", 1, kind="llm", output="Hi", inputTokens=5),
    ]
    path = write_recording(tmp_path / "a.ndjson", events)
    path.write_text(path.read_text() + "not JSON\n")
    size = {"width": 900, "height": 700}
    page = visit(start_collector("open", path), "tab=runs&run=run&after=0", viewport=size)
    expect(banners := page.locator(".banner")).to_have_count(4)
    expect(page.locator("#playback .play")).to_be_visible()
    # The pane that was used is the one that stays beside the inspector.
    for pane, row in (".waterfall", ".bar-row[role=option]"), (".chat", ".turn"):
        page.locator(row).last.click()
        expect(page.get_by_role("button", name="Chat")).to_be_visible()
        box = page.locator(pane).bounding_box()
        assert (box["height"] > 420, box["width"] > 550) == (True, True)
        page.keyboard.press("Escape")
    for banner in banners.all():
        expect(banner).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_role("button", name="Show them")).to_be_in_viewport(ratio=1)

    long, is_cut = banners.get_by_text("THE END"), "text => text.scrollWidth > text.clientWidth"
    assert long.evaluate(is_cut)
    page.get_by_role("button", name="Show all 4 notices in full").press("Enter")
    expect(page.get_by_role("button", name="Shorten the notices")).to_be_focused()
    assert not long.evaluate(is_cut)
