"""Chromium, and the page in it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness import Served

VIEWS = ("runs", "problems", "timeline", "recovery", "schedules", "connections", "sql", "stream")
UNTIL = """async (isDone) => {
  const started = performance.now();
  while (!isDone()) await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""
OPEN_VIEW = f"""async (tab) => {{
  location.hash = `tab=${{tab}}`;
  return ({UNTIL})(() => document.querySelector("main").dataset.shows === tab);
}}"""
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


@contextmanager
def open_page(browser: Browser, served: Served, route: str = "tab=stream") -> Iterator[Page]:
    with browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-US") as page:
        page.set_default_timeout(120_000)
        page.goto(f"{served.url}/#{route}")
        page.wait_for_selector("main[data-shows]")
        yield page
