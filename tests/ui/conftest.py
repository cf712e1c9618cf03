import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import CHROMIUM_FLAGS

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, no other test can have an event loop."""
    if firefox := os.environ.get("FIREFOX"):
        with sync_playwright() as playwright:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
        return
    # The first is Chromium without its own interface, which each new context would have to build.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a collector's page. The console has to stay clean, but for `expected` failures."""
    contexts, complaints = [], []

    def visit(collector, route="tab=stream", expected=(), query="", **options):
        expected = [expected] if isinstance(expected, str) else expected
        defaults = {
            "viewport": {"width": 1440, "height": 800},
            "locale": "en-US",
            "timezone_id": "UTC",
        }
        contexts.append(browser.new_context(**defaults | options))
        if "FIREFOX" not in os.environ:
            contexts[-1].grant_permissions(["clipboard-read", "clipboard-write"])
        page = contexts[-1].new_page()

        def complain(text):
            if not any(one in text for one in expected):
                complaints.append(text)

        page.on("pageerror", lambda error: complain(error.stack))
        page.on("console", lambda message: complain(message.text))
        page.on(
            "request",
            lambda r: (
                r.url.startswith((collector.url, "data:", "blob:")) or complaints.append(r.url)
            ),
        )
        page.goto(f"{collector.url}/{query}#{route}")
        page.wait_for_selector("main[data-shows]")
        return page

    yield visit
    seen = list(complaints)
    for context in contexts:
        context.close()
    # A collector that stops cuts a request off at any stage, and each stage has its own error.
    assert [text for text in seen if not re.search("net::ERR_(?!BLOCKED|INVALID_URL)", text)] == []
