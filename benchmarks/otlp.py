"""How fast OTLP spans become queryable, beside Phoenix."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.harness import OURS, Setup, collector, compare, in_turns
from benchmarks.phoenix import phoenix, spans_in

_PROTOBUF = "application/x-protobuf"
_BATCH = 500
_PHOENIX_BATCHES = 4  # all of them would take it twenty minutes


def _body(spans: int) -> bytes:
    """Model calls of about 1 kB, five to a trace."""
    request = ExportTraceServiceRequest()
    scope = request.resource_spans.add().scope_spans.add()
    message = '[{"role":"%s","parts":[{"type":"text","content":"%s"}]}]'
    texts = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.input.messages": message % ("user", "why did sales fall " * 20),
        "gen_ai.output.messages": message % ("assistant", "deliveries were late " * 10),
    }
    for number in range(spans):
        if number % 5 == 0:
            trace_id = os.urandom(16)
        span = scope.spans.add(trace_id=trace_id, span_id=os.urandom(8), name="chat gpt-4o-mini")
        span.end_time_unix_nano = time.time_ns()
        span.start_time_unix_nano = span.end_time_unix_nano - 10**8
        for key, text in texts.items():
            span.attributes.add(key=key).value.string_value = text
        for key in ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"):
            span.attributes.add(key=key).value.int_value = 100 + number
    return request.SerializeToString()


def _ours(bodies: list[bytes]) -> float:
    with tempfile.TemporaryDirectory() as folder, collector("--record", Path(folder, "s")) as up:
        started = time.perf_counter()
        for body in bodies:
            up.call("/v1/traces", body, _PROTOBUF)
        up.expect(len(bodies) * _BATCH, "spans")
        return len(bodies) * _BATCH / (time.perf_counter() - started)


def _phoenix(python: Path, bodies: list[bytes]) -> float:
    with phoenix(python) as served:
        started = time.perf_counter()
        for body in bodies:
            served.call("/v1/traces", body, _PROTOBUF)
        while spans_in(served) < len(bodies) * _BATCH:
            if time.perf_counter() - started > 600:
                raise RuntimeError("Phoenix did not store every span")
            time.sleep(0.5)
        return len(bodies) * _BATCH / (time.perf_counter() - started)


def run(setup: Setup) -> None:
    bodies = [_body(_BATCH) for _ in range(setup.size(200, 1))]
    contenders = {OURS: partial(_ours, bodies)}
    if python := setup.peer_python("phoenix"):
        contenders["Phoenix"] = partial(_phoenix, python, bodies[:_PHOENIX_BATCHES])
    rates = in_turns(setup.size(3, 1), contenders)
    compare("OTLP spans of 1 kB, until they are queryable", rates, "a second")
