"""How fast events are acknowledged and become queryable, with recording on."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import workload
from benchmarks.harness import collector, free_port, percentile, report


def _rates(path: str, kind: str, bodies: list[bytes], total: int, view: str) -> tuple[float, float]:
    with (
        tempfile.TemporaryDirectory() as folder,
        collector("--record", Path(folder, "s")) as served,
    ):
        started = time.perf_counter()
        for body in bodies:
            served.call(path, body, kind)
        acknowledged = time.perf_counter() - started
        if (stored := served.value(f"select count(*) from {view}")) != total:
            raise RuntimeError(f"{total:,} were sent and {stored:,} arrived")
        return total / acknowledged, total / (time.perf_counter() - started)


def _otlp_body(spans: int) -> bytes:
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


async def _chunk_delays(chunks: int) -> tuple[list[float], list[float]]:
    """Milliseconds from an agent's write to the front end's read: directly, and through the tap."""

    async def agent(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for _ in range(chunks):
            await asyncio.sleep(0.01)
            await response.write(b'data: {"type":"token","text":"%f"}\n\n' % time.perf_counter())
        return response

    async def delays(port: int) -> list[float]:
        async with (
            aiohttp.ClientSession() as session,
            session.get(f"http://127.0.0.1:{port}") as reply,
        ):
            return [
                (time.perf_counter() - float(line.split(b'"')[-2])) * 1000
                async for line in reply.content
                if line.strip()
            ]

    app = web.Application()
    app.router.add_get("/", agent)
    runner = web.AppRunner(app)
    await runner.setup()
    agent_port, tap_port = free_port(), free_port()
    await web.TCPSite(runner, "127.0.0.1", agent_port).start()
    try:
        with collector("tap", f"127.0.0.1:{agent_port}", "--tap-port", tap_port):
            return await delays(agent_port), await delays(tap_port)
    finally:
        await runner.cleanup()


def run(tiny: bool) -> None:
    rounds = 1 if tiny else 3
    for size, total in ((1000, 2000 if tiny else 500_000), (50, 500 if tiny else 200_000)):
        bodies = workload.bodies(total, size)
        rates = [
            _rates("/ingest", "application/json", bodies, total, "events") for _ in range(rounds)
        ]
        report(
            f"Acknowledged and recorded, batches of {size:,}", [one[0] for one in rates], "a second"
        )
        report(f"Queryable, batches of {size:,}", [one[1] for one in rates], "a second")
    bodies = [_otlp_body(500) for _ in range(1 if tiny else 200)]
    kind, total = "application/x-protobuf", len(bodies) * 500
    rates = [_rates("/v1/traces", kind, bodies, total, "spans") for _ in range(rounds)]
    report("OTLP spans of 1 kB, until they are in `spans`", [one[1] for one in rates], "a second")
    direct, tapped = asyncio.run(_chunk_delays(10 if tiny else 500))
    for label, share in (("median", 0.5), ("p95", 0.95)):
        added = percentile(tapped, share) - percentile(direct, share)
        report(f"The tap adds to a chunk, {label}", [added], "ms")
