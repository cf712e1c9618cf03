"""What a span costs the agent, beside the OpenTelemetry SDK. Both send to our collector."""

import os
import subprocess
import sys

from benchmarks.harness import collector, report

_OURS = """
from agents_devtools import devtools
hook = devtools(URL)
def work(n):
    with hook.span("search", kind="tool", query="tents", limit=5, page=n, exact=False, score=0.5):
        pass
def finish():
    assert hook.flush(120)
"""
_OPENTELEMETRY = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(URL + "/v1/traces")))
tracer = provider.get_tracer("benchmark")
def work(n):
    fields = {"query": "tents", "limit": 5, "page": n, "exact": False, "score": 0.5}
    with tracer.start_as_current_span("search", attributes=fields):
        pass
finish = provider.force_flush
"""
_MEASURE = """
import sys, time
URL, spans = sys.argv[1], int(sys.argv[2])
started = time.process_time()
{setup}
ready, caller = time.process_time(), time.thread_time()
for n in range(spans):
    work(n)
caller = time.thread_time() - caller
finish()
print((ready - started) * 1e3, caller / spans * 1e6, (time.process_time() - ready) / spans * 1e6)
"""
_FIGURES = (
    ("import and set-up", "ms"),
    ("caller's CPU for a span", "µs"),
    ("process's CPU for a span", "µs"),
    ("share of a burst delivered", "%"),
)


def _measure(setup: str, spans: int) -> list[float]:
    with collector() as served:
        command = [sys.executable, "-c", _MEASURE.format(setup=setup), served.url, str(spans)]
        printed = subprocess.run(command, check=True, capture_output=True, env=os.environ).stdout
        arrived = served.value("select count(*) from events where type = 'span:end'")
    return [*map(float, printed.split()), arrived / spans * 100]


def run(tiny: bool) -> None:
    spans, rounds = (200, 1) if tiny else (100_000, 3)
    pairs = [(_measure(_OURS, spans), _measure(_OPENTELEMETRY, spans)) for _ in range(rounds)]
    for place, (label, unit) in enumerate(_FIGURES):
        report(f"Ours: {label}", [ours[place] for ours, _ in pairs], unit)
        report(f"OpenTelemetry: {label}", [theirs[place] for _, theirs in pairs], unit)
        if unit != "%":
            report("  ratio", [theirs[place] / ours[place] for ours, theirs in pairs], "×")
