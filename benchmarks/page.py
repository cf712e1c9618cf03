"""The page in Chromium: with a million events, under load, and from `emit` to the screen."""

import gzip
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page, Response

from agents_devtools import devtools
from benchmarks import workload
from benchmarks.browser import OPEN_VIEW, UNTIL, VIEWS, chromium, open_page
from benchmarks.harness import COMMAND, Setup, collector, percentile, report

_SETTLE_SECONDS = 2  # a page that has just opened is still asking for its first counts
_GO_AND_SEE = f"""async ([route, selector, text]) => {{
  location.hash = route;
  return ({UNTIL})(() => document.querySelector(selector)?.textContent.includes(text));
}}"""
_SCROLL = """async () => {
  const list = document.querySelector(".virtual-list"), frames = [];
  for (let n = 0, last = performance.now(); n < 120; n++) {
    list.dispatchEvent(new WheelEvent("wheel", { deltaY: -60, cancelable: true }));
    await new Promise(requestAnimationFrame);
    frames.push(-last + (last = performance.now()));
  }
  return frames;
}"""
_WATCH_TASKS = """() => {
  window.longest = 0;
  new PerformanceObserver((tasks) => {
    for (const task of tasks.getEntries()) window.longest = Math.max(window.longest, task.duration);
  }).observe({ type: "longtask" });
}"""
_WATCH_STAMPS = r"""() => {
  window.delays = new Map();
  new MutationObserver(() => {
    for (const [, sent] of document.querySelector("main").textContent.matchAll(/@(\d{13})/g)) {
      if (!window.delays.has(sent)) window.delays.set(sent, Date.now() - sent);
    }
  }).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


def _large_recording(browser: Browser, folder: Path, total: int) -> None:
    path = workload.write_recording(folder / "large.ndjson", total)
    with collector("open", path) as served:
        served.expect(total)
        served.value("select count(*) from findings, (from connections limit 1)")
        with open_page(browser, served) as page:
            times: dict[str, list[float]] = {view: [] for view in VIEWS}
            nodes = []
            for _ in range(5):
                for view in VIEWS:
                    times[view].append(page.evaluate(OPEN_VIEW, view))
                    page.wait_for_load_state("networkidle")
                    nodes.append(page.evaluate("document.querySelectorAll('*').length"))
                    page.evaluate("() => new Promise((done) => setTimeout(done, 300))")
            for view, samples in times.items():
                report(f"With {total:,} events, the {view} view opens", samples, "ms")
            report("  most DOM nodes", [max(nodes)], "")
            frames = page.evaluate(_SCROLL)
            report("  a frame while scrolling, p95", [percentile(frames, 0.95)], "ms")


def _scrub(browser: Browser, folder: Path, total: int) -> None:
    path = workload.write_recording(folder / "small.ndjson", total)
    with collector("open", path) as served, open_page(browser, served, "tab=runs") as page:
        time.sleep(_SETTLE_SECONDS)
        samples = []
        for share in (5, 2, 8, 1, 9, 4, 6):
            seq = total * share // 10
            count = f"{_runs_at(path, seq):,} runs"
            samples.append(page.evaluate(_GO_AND_SEE, [f"tab=runs&at={seq}", ".matches", count]))
        report(f"A scrub of the runs in {total:,} events", samples, "ms")
        routes = [
            [f"tab=stream&at={seq}", ".matches", f"{seq:,} events"]
            for seq in range(total // 8, total, total // 8)
        ]
        report("  of the stream", [page.evaluate(_GO_AND_SEE, route) for route in routes], "ms")
    started = time.perf_counter()
    subprocess.run([*COMMAND, "check", str(path)], capture_output=True, check=False)
    report(f"`check` on {total:,} events", [time.perf_counter() - started], "s")


def _runs_at(path: Path, seq: int) -> int:
    lines = path.read_bytes().splitlines()[:seq]
    return sum(b'"conversationId"' in line or b"fiber:run:started" in line for line in lines)


def _large_run(browser: Browser, spans: int) -> None:
    with collector() as served:
        hook = devtools(served.url, integrations=False)
        image = {
            "type": "image_url",
            "image_url": {"url": "data:image/png;base64," + "A" * 4_000_000},
        }

        def descend(depth: int) -> None:
            with hook.span("deeper"):
                if depth > 1:
                    descend(depth - 1)

        with hook.span("large", kind="agent", input=[{"role": "user", "content": [image]}]) as run:
            descend(150)
            for number in range(spans - 151):
                with hook.span("search", kind="tool", input={"page": number}):
                    pass
        hook.flush(60)
        served.expect(spans * 2)
        with open_page(browser, served) as page:
            wanted = [f"tab=runs&run={run.run_id}", ".waterfall", "deeper"]
            report(f"A run of {spans:,} spans opens", [page.evaluate(_GO_AND_SEE, wanted)], "ms")


def _latency(browser: Browser, samples: int) -> None:
    def measure(label: str, page: Page, send: object) -> None:
        assert callable(send)
        page.evaluate(_WATCH_STAMPS)
        time.sleep(_SETTLE_SECONDS)
        for _ in range(samples):
            send(f" @{time.time() * 1000:.0f}")
            time.sleep(0.13)
        page.wait_for_function(f"() => window.delays.size >= {samples}")
        delays = page.evaluate("[...window.delays.values()]")
        report(f"{label}, median", [percentile(delays, 0.5)], "ms")
        report(f"{label}, p95", [percentile(delays, 0.95)], "ms")

    with collector() as served:
        hook = devtools(served.url, integrations=False)
        with hook.span("chat", kind="llm") as call:
            hook.flush(10)
            served.expect(1)
            loaded: list[Response] = []
            with browser.new_page() as first:
                first.on("response", lambda response: loaded.append(response))
                first.goto(f"{served.url}/#tab=stream")
                first.wait_for_selector("main[data-shows]")
                size = sum(
                    len(gzip.compress(one.body())) for one in loaded if "/api/" not in one.url
                )
                report("The first screen, gzipped", [size / 1000], "kB")
                measure("From emit to the stream", first, lambda stamp: hook.emit("ping", stamp))
            with open_page(browser, served, f"tab=runs&run={call.run_id}") as page:
                measure("From a streamed piece to the chat", page, call.delta)


def _under_load(browser: Browser, seconds: int) -> None:
    with collector() as served, open_page(browser, served) as page:
        session = page.context.new_cdp_session(page)
        page.evaluate(_WATCH_TASKS)
        heaps = []
        with workload.fed(served, 5000):
            for _ in range(5):
                time.sleep(seconds / 5)
                session.send("HeapProfiler.collectGarbage")
                heaps.append(session.send("Runtime.getHeapUsage")["usedSize"] / 1e6)
        report(
            f"5,000 events a second for {seconds} s: longest task over 50 ms",
            [page.evaluate("longest")],
            "ms",
        )
        report("  the heap, at five times", heaps, "MB")


def run(setup: Setup) -> None:
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        _latency(browser, setup.size(60, 3))
        _scrub(browser, Path(folder), setup.size(10_000, 500))
        _large_run(browser, setup.size(20_000, 200))
        _large_recording(browser, Path(folder), setup.size(1_000_000, 1_000))


def soak(setup: Setup) -> None:
    with chromium() as browser:
        _under_load(browser, setup.size(300, 1))
