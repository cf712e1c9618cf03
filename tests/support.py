"""Real collectors, real agent processes, and events to feed them."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
CAPTURES = ROOT / "tests" / "captures"
COMMAND = [os.environ.get("COLLECTOR_PYTHON", sys.executable), "-m", "agents_devtools_collector"]
# LangSmith's plugin comes with LangChain, and takes as long to import as all the rest of pytest.
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:langsmith_plugin"]
T0 = 1_798_000_000_000
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    # Or each new context renders the address bar's pop-ups, which takes as long as our page.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,InitialWebUI",
]


def capture(name):
    return CAPTURES / "cloudflare" / f"{name}.ndjson"


def event(type, at=0, agent="Shop", name="east", **payload):
    """An event `at` milliseconds into the story."""
    return {"type": type, "agent": agent, "name": name, "payload": payload, "timestamp": T0 + at}


def write_recording(path, events):
    lines = [{"v": 1, "kind": "session", "createdAt": T0, "tool": "test"}]
    lines += [
        {"v": 1, "seq": seq, "receivedAt": T0, "channel": "agents:lifecycle", "event": one}
        for seq, one in enumerate(events, 1)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def lines_of(*events, after=0):
    """As the log has them."""
    lines = (
        {"v": 1, "seq": seq, "channel": "agents:lifecycle", "event": one}
        for seq, one in enumerate(events, after + 1)
    )
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def wait_for(condition, seconds=30):
    """Asks less often as time passes, since a condition may be a query that takes a whole core."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "the condition never came true"
        time.sleep(min(max(waited / 10, 0.02), 0.5))
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def cli(*arguments, **options):
    options = {"capture_output": True, "text": True, "timeout": 120} | options
    return subprocess.run([*COMMAND, *map(str, arguments)], check=False, **options)


def start_agent(source, url, *, python=(sys.executable,), env=None, folder=None):
    """Run `source` as a script, with `observability` defined and warnings made visible."""
    script = Path(folder or tempfile.mkdtemp()) / "agent.py"
    preamble = "from agents_devtools import devtools\nobservability = devtools()\n"
    script.write_text(preamble + textwrap.dedent(source))
    return subprocess.Popen(
        [*python, "-X", "dev", script],
        env=os.environ | {"AGENTS_DEVTOOLS_URL": url} | (env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish_agent(process, status=0):
    """Its output, having checked that it ended as expected and that nothing was printed."""
    out, err = process.communicate(timeout=120)
    # With `-X dev`, asyncio names each slow step, which only tells how busy the machine is.
    err = re.sub(r"(?m)^Executing <.*> took [\d.]+ seconds\n", "", err)
    assert (process.returncode, err) == (status, ""), err
    return out


def run_agent(source, url, status=0, **options):
    with tempfile.TemporaryDirectory() as folder:
        return finish_agent(start_agent(source, url, folder=folder, **options), status)


def run_unhooked(source, url, env=None):
    """The same, for a program that makes the first hook itself."""
    program = f"import os; del os.environ['AGENTS_DEVTOOLS']\n{textwrap.dedent(source)}"
    return run_agent(
        program, url, env=(env or {}) | {"AGENTS_DEVTOOLS_URL": url, "AGENTS_DEVTOOLS": "0"}
    )


class Collector:
    """The real command, in its own process."""

    def __init__(self, *arguments, port=0, ui_port=0, otlp=False, **options):
        self._errors = tempfile.NamedTemporaryFile()  # noqa: SIM115
        # Only one test at a time can have OTLP's own port.
        port = port or (free_port() if otlp else 0)
        options["env"] = options.get("env", os.environ) | {
            "AGENTS_DEVTOOLS_OTLP_PORT": "4318" if otlp else "0"
        }
        flags = ["--no-open", "--port", port, "--ui-port", ui_port or port]
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, [*arguments, *flags])], stderr=self._errors, **options
        )
        self.url = wait_for(self._announced_url)
        self.port = int(self.url.rpartition(":")[2])

    def _announced_url(self):
        assert self.process.poll() is None, self.stderr
        found = re.search(r"Page +(http://[^/\s]+)\S*\n", self.stderr)
        return found and found[1]

    @property
    def stderr(self):
        return Path(self._errors.name).read_text()

    def request(self, method, path, body=None, headers=None):
        """The status and the decoded reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            connection.request(method, path, data, headers or {})
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        is_json = reply.headers.get_content_type() == "application/json"
        return reply.status, strict_json(content) if is_json else content

    def get(self, path):
        status, reply = self.request("GET", path)
        assert status == 200, reply
        return reply

    def send(self, *events, **batch):
        entries = [{"channel": "agents:lifecycle", "event": one} for one in events]
        status, reply = self.request("POST", "/ingest", {"v": 1, "events": entries} | batch)
        assert status == 204, reply

    def rows(self, sql, **more):
        status, reply = self.request("POST", "/api/query", {"sql": sql} | more)
        assert status == 200, reply
        return reply["rows"]

    def column(self, sql, **more):
        return [row[0] for row in self.rows(sql, **more)]

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(30) == 0, self.stderr
        assert "Traceback" not in self.stderr, self.stderr

    def kill(self):
        self.process.kill()
        self.process.wait()


def open_tab(page, name):
    page.locator("#tabs").get_by_role("link", name=name).click()
    page.wait_for_selector(f"main[data-shows={name.lower()}]")


def press_copy(button):
    """What a button copies. The page itself waits for "Copied", which a busy test could miss."""
    heard = button.evaluate_handle(
        """button => ({ copied: new Promise((resolve) => {
            const check = () => button.textContent === "Copied" && resolve();
            new MutationObserver(check).observe(button, { childList: true });
            setTimeout(() => resolve("never said Copied"), 30000);
        }) })"""
    )
    button.click()
    assert heard.evaluate("heard => heard.copied") is None
    return button.page.evaluate("navigator.clipboard.readText()")


def post_otlp(collector, path):
    """Send a captured request body as its exporter did."""
    kind = "application/json" if path.suffix == ".json" else "application/x-protobuf"
    headers = {"Content-Type": kind} | (
        {"Content-Encoding": "gzip"} if path.suffix == ".gz" else {}
    )
    route = "/v1/logs" if ".logs." in path.name else "/v1/traces"
    assert collector.request("POST", route, path.read_bytes(), headers)[0] == 200


def span(span_id, parent=None, at=0, took=1, run="run", name=None, **fields):
    """A finished span, as one event."""
    ids = {"spanId": span_id, "parentId": parent, "runId": run, "name": name or span_id}
    return event("span:end", at + took) | {"payload": ids | {"durationMs": took} | fields}
