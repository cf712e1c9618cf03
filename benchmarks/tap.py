"""How much later a streamed chunk arrives through the tap."""

import asyncio
import time

import aiohttp
from aiohttp import web

from benchmarks.harness import Setup, collector, free_port, percentile, report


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


def run(setup: Setup) -> None:
    direct, tapped = asyncio.run(_chunk_delays(setup.size(500, 10)))
    for label, share in (("median", 0.5), ("p95", 0.95)):
        added = percentile(tapped, share) - percentile(direct, share)
        report(f"The tap adds to a chunk, {label}", [added], "ms")
