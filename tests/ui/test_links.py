"""A link shows its thing, and leaves no filter that the user did not choose."""

import re

import pytest
from playwright.sync_api import expect

from tests.collector.stories import job, of
from tests.support import event, open_tab

pytestmark = pytest.mark.slow


def test_a_link_lifts_what_hides_its_thing_and_leaves_no_filter(collector, visit):
    crowd = [event("rpc", n, name=f"shop-{n}") for n in range(20)]
    collector.send(*crowd, *of("west", [job("create", 30, id="nightly")]))
    page = visit(collector, "tab=schedules&after=21&instance=Shop/shop-1&sel=schedule:21")

    def show_in(tab):
        page.locator("#inspector").get_by_role("link", name=tab).click()
        page.wait_for_selector(f"main[data-shows={tab.lower()}]")

    show_in("Stream")
    expect(page.locator(".event[aria-selected=true]")).to_contain_text("schedule:create")
    show_in("Timeline")
    expect(page.locator(".timeline .pager")).to_contain_text("17")
    open_tab(page, "Stream")
    expect(page.locator(".matches")).to_have_text("21 events")
    show_in("Schedules")
    show_in("Stream")
    expect(page.locator(".matches")).to_have_text("1 event")
    open_tab(page, "Schedules")
    assert not re.search("instance=|q=|linked=", page.url)
