import pytest
from playwright.sync_api import expect

from tests.collector.analysis.context.providers import Anthropic, clock

pytestmark = pytest.mark.slow


def test_from_a_band_to_its_message_and_from_a_miss_to_its_words(visit, collector):
    (provider := Anthropic(runId="r")).loop(4, clock)
    collector.send(*provider.events[:-2])
    page = visit(collector, "tab=runs&run=r")
    page.get_by_role("button", name="Context").click()
    expect(page.locator(".breaks tbody tr")).to_contain_text("10:00:00. → The time is 10:01:00.2")
    expect(page.locator(".costliest tbody tr").first).to_contain_text("System prompt (3 versions)")
    expect(page.locator(".unused tbody tr")).to_have_count(2)
    collector.send(*provider.events[-2:])
    expect(page.locator(".costliest")).to_contain_text("(4 versions)")

    inspector = page.locator("#inspector")
    page.locator(".context canvas").click(position={"x": 150, "y": 240})
    expect(inspector.locator("section").first).to_contain_text("The time is 10:01:00.")
    expect(inspector.locator(".callout")).to_contain_text("The system prompt changed")
    expect(inspector.locator(".message ins")).to_have_text("10:01:00.")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowUp")
    expect(page.locator(".readout")).to_contain_text("Call 3")
    expect(inspector.locator("h3").first).to_have_text("Tool definition: search")
    page.locator(".results a").click()
    expect(inspector.locator("h3").first).to_have_text("Tool result: search")
