"""What a span costs the agent, beside four other SDKs. Each sends to the same counting sink."""

import gzip
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.harness import OURS, Setup, check_arrived, compare, in_turns

_FIELDS = 'query="tents", limit=5, page=n, exact=False, score=0.5'
_OURS = f"""
from agents_devtools import devtools
hook = devtools(URL)
def work(n):
    with hook.span("search", {_FIELDS}):
        pass
def finish():
    hook.flush(120)
"""
_EXPORTER = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor
processor = BatchSpanProcessor(OTLPSpanExporter(URL + "/v1/traces"))
finish = processor.force_flush
"""
_OPENTELEMETRY = f"""{_EXPORTER}
from opentelemetry.sdk.trace import TracerProvider
provider = TracerProvider()
provider.add_span_processor(processor)
tracer = provider.get_tracer("benchmark")
def work(n):
    with tracer.start_as_current_span("search", attributes=dict({_FIELDS})):
        pass
"""
_LOGFIRE = f"""{_EXPORTER}
import logfire
logfire.configure(
    send_to_logfire=False, console=False, metrics=False, fleet=False, inspect_arguments=False,
    additional_span_processors=[processor],
)
def work(n):
    with logfire.span("search", {_FIELDS}):
        pass
"""
_SENTRY = f"""
import sentry_sdk
sentry_sdk.init(URL.replace("//", "//key@") + "/1", traces_sample_rate=1.0)
def work(n):
    with sentry_sdk.start_span(name="search", attributes=dict({_FIELDS})):
        pass
def finish():
    sentry_sdk.flush(120)
"""
_DDTRACE = f"""
import os
os.environ.update(
    DD_TRACE_AGENT_URL=URL, DD_INSTRUMENTATION_TELEMETRY_ENABLED="0", DD_TRACE_API_VERSION="v0.4",
    DD_REMOTE_CONFIGURATION_ENABLED="0", DD_CRASHTRACKING_ENABLED="0", DD_TRACE_STARTUP_LOGS="0",
    DD_TRACE_STATS_COMPUTATION_ENABLED="0", DD_DOGSTATSD_URL=URL.replace("http", "udp"),
)
from ddtrace.trace import tracer
def work(n):
    with tracer.trace("search") as span:
        span.set_tags(dict({_FIELDS}))
finish = tracer.shutdown
"""
# The spans stand under one root, as an agent's do: some SDKs do more for a root.
_ROOTS = {
    _OURS: 'hook.span("run")',
    _OPENTELEMETRY: 'tracer.start_as_current_span("run")',
    _LOGFIRE: 'logfire.span("run")',
    _DDTRACE: 'tracer.trace("run")',
    _SENTRY: 'sentry_sdk.start_span(name="run")',
}
_MEASURE = """
import sys, time
URL, spans = sys.argv[1], int(sys.argv[2])
started = time.process_time()
{sdk}
ready = time.process_time()
with {root}:
    caller = time.thread_time()
    for n in range(spans):
        work(n)
    caller = time.thread_time() - caller
finish()
print((ready - started) * 1e3, caller / spans * 1e6, (time.process_time() - ready) / spans * 1e6)
"""
_FIGURES = (
    ("Import and set-up, CPU", "ms"),
    ("The caller's CPU for a span", "µs"),
    ("The whole process's CPU for a span", "µs"),
    ("Share of the burst delivered", "%"),
)
# A finished span: in our JSON, in OTLP's protobuf, in Sentry's JSON and in Datadog's msgpack.
_SPAN = re.compile(
    rb'"search","kind":"step","status"|\x2a\x06search|"name": ?"search",(?!"kind)'
    rb"|\xa4name\xa6search"
)


@contextmanager
def _sink() -> Iterator[tuple[str, list[bytes]]]:
    """It only keeps the bodies, so that no SDK waits for it."""
    bodies: list[bytes] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

        do_PUT = do_POST

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{sink.server_port}", bodies
        sink.shutdown()


def _measure(python: object, sdk: str, spans: int) -> list[float]:
    with _sink() as (url, bodies):
        command = [str(python), "-c", _MEASURE.format(sdk=sdk, root=_ROOTS[sdk]), url, str(spans)]
        printed = subprocess.run(command, check=True, capture_output=True).stdout
    plain = (gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body for body in bodies)
    arrived = sum(len(_SPAN.findall(body)) for body in plain)
    if sdk is _OURS:
        check_arrived(spans, arrived)
    return [*map(float, printed.split()), arrived / spans * 100]


def run(setup: Setup) -> None:
    sdks: dict[str, tuple[object, str]] = {
        OURS: (sys.executable, _OURS),
        "OpenTelemetry": (sys.executable, _OPENTELEMETRY),
    }
    if python := setup.peer_python("clients"):
        sdks |= {"Sentry": (python, _SENTRY), "Logfire": (python, _LOGFIRE)}
        sdks |= {"ddtrace": (python, _DDTRACE)}
    spans = setup.size(100_000, 200)
    contenders = {name: partial(_measure, *sdk, spans) for name, sdk in sdks.items()}
    results = in_turns(setup.size(3, 1), contenders)
    for place, (label, unit) in enumerate(_FIGURES):
        compare(label, {name: [one[place] for one in all] for name, all in results.items()}, unit)
