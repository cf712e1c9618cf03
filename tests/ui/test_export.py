"""What the page exports, opened in the page."""

import pytest
from playwright.sync_api import expect

from tests.collector.stories import run, span
from tests.support import T0, open_tab

pytestmark = pytest.mark.slow


def test_a_zoom_reopens_whole_and_a_filtered_stream_says_what_it_lacks(collector, visit):
    collector.send(*run("slow", span("slow", "tool", "pay"), took=9000), *run("later", at=20_000))
    page = visit(collector, f"tab=timeline&from={T0 + 4000}&to={T0 + 5000}")

    def reopen(size):
        page.get_by_text("Export", exact=True).click()
        expect(page.locator(".export .popup")).to_contain_text(size)
        with page.expect_download() as download:
            page.get_by_role("button", name="What the filters show").click()
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Open").click()
        chooser.value.set_files(download.value.path())
        expect(page.get_by_role("button", name="Back to live")).to_be_visible()
        open_tab(page, "Runs")
        expect(page.locator(".run")).to_have_count(1)

    reopen("show 4 events")
    expect(page.locator(".run")).to_contain_text("9 s")
    page.goto(f"{collector.url}/#tab=stream&q=pay")
    expect(page.get_by_role("button", name="Back to live")).to_have_count(0)
    reopen("The filter leaves out 3 events of the same work")
    expect(page.locator("#banners")).to_contain_text("it lacks 3 events of the same work")
