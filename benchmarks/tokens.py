"""The Context view, its rules and Compare, on long histories."""

import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser

from agents_devtools import devtools
from benchmarks.browser import UNTIL, chromium, open_page
from benchmarks.contexts import histories
from benchmarks.harness import Setup, collector, report

_OPEN = f"""async (route) => {{
  location.hash = route;
  return ({UNTIL})(() => document.querySelector(".context .costliest, .compared"));
}}"""


def _record(path: Path, calls: int, has_clock: bool) -> None:
    with collector("--record", path) as served:
        hook, tokens = devtools(served.url), 0
        with hook.span("fix", kind="agent", input="Fix it."):
            for number, (system, *rest) in enumerate(histories(calls, 0)):
                clock = f"It is 10:{number // 60:02}:{number % 60:02}.\n" * has_clock
                messages = [system | {"content": clock + system["content"]}, *rest]
                cached, tokens = 0 if has_clock else tokens, 5_750 + 750 * number
                with hook.span("chat", kind="llm", input=messages, model="gpt-4.1") as call:
                    call.set(output="ok", input_tokens=tokens, cached_tokens=cached)
                hook.flush(60)


def _compare(browser: Browser, path: Path, calls: int) -> None:
    for has_clock in (False, True):
        _record(path, calls, has_clock)
    with collector("open", path) as served:
        route = f"tab=runs&run={served.value('select arg_max(run_id, first_seq) from runs')}"
        times = []
        for _ in range(3):
            with open_page(browser, served, route) as page:
                page.wait_for_load_state("networkidle")
                times.append(page.evaluate(_OPEN, f"{route}&pane=compare"))
    report("Two runs of 200 calls, which differ in each, are compared", times, "ms")


def run(setup: Setup) -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        _compare(browser, Path(name, "two.ndjson"), setup.size(200, 3))
        for has_clock in (False, True):
            print("1,000 calls,", "a clock in the system prompt" if has_clock else "cache intact")
            _record(path := Path(name, f"{has_clock}.ndjson"), setup.size(1000, 3), has_clock)
            rules, view = [], []
            for _ in range(setup.size(3, 1)):
                with collector("open", path) as served:
                    route = f"tab=runs&run={served.value('select run_id from runs')}"
                    started = time.perf_counter()
                    served.value("select count(*) from cache_breaks")
                    rules.append(time.perf_counter() - started)
                    with open_page(browser, served, route) as page:
                        page.wait_for_load_state("networkidle")
                        view.append(page.evaluate(_OPEN, f"{route}&pane=context"))
            report("  The first query of `cache_breaks`, which the rules read", rules, "s")
            report("  The Context view opens", view, "ms")
