"""Make the pictures of the docs from a run of the demo."""

import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import COMMAND, collector
from benchmarks.page import chromium

IMAGES = Path(__file__).with_name("images")
_DRAWN = "#inspector .message, #inspector .frames, .compared, .hit"
_SCENARIOS = ("loop", "approval", "stall citation", "approval loop tool-retry")


def _keep_sessions(home: Path) -> None:
    os.environ["AGENTS_DEVTOOLS_HOME"] = str(home)
    flags = ["--exit", "--no-open", "--port", "0", "--ui-port", "0"]
    for names in _SCENARIOS:
        agent = ["python", "-m", "agents_devtools_demo", *names.split()]
        subprocess.run([*COMMAND, "run", *flags, "--", *agent], check=True, capture_output=True)
    subprocess.run([*COMMAND, "history"], check=True, capture_output=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        recording = Path(folder, "demo.ndjson")
        flags = ["--exit", "--record", str(recording), "--port", "0", "--ui-port", "0"]
        subprocess.run([*COMMAND, "demo", *flags], check=True, capture_output=True)
        _keep_sessions(Path(folder))
        with collector("--no-history", "--record", recording) as served:
            retried = "from spans where instance like '%/tool-retry' and kind = 'llm'"
            run = served.value(f"select run_id {retried}")
            call = served.value(f"select max(first_seq) {retried}")
            routes = {"run": f"tab=runs&run={run}&sel=span:{call}"}
            hung = "from spans where instance like '%/hang' and kind = 'tool'"
            run, tool = served.value(f"select [run_id, span_id] {hung}")
            ended = f"from events where type = 'span:end' and (payload ->> 'spanId') = '{tool}'"
            end = served.value(f"select seq - 1 {ended}")
            routes["hang"] = f"tab=runs&run={run}&at={end}"
            cached = "from spans where instance like '%/cache' and kind = 'llm'"
            run = served.value(f"select arg_max(run_id, first_seq) {cached}")
            call = served.value(f"select min(first_seq) {cached} and run_id = '{run}'")
            routes["context"] = f"tab=runs&run={run}&pane=context&sel=span:{call}"
            routes["compare"] = f"tab=runs&run={run}&pane=compare&with=own:" + served.value(
                f"select arg_min(run_id, first_seq) {cached}"
            )
            routes["sessions"] = "tab=sessions&seek=order"
            for name, route in routes.items():
                with browser.new_page(viewport={"width": 1440, "height": 760}) as page:
                    page.goto(f"{served.url}/#{route}")
                    page.wait_for_selector(_DRAWN)
                    page.wait_for_load_state("networkidle")
                    page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()
