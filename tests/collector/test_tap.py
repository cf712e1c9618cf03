import asyncio
import re
import socket
import subprocess
import sys

import aiohttp
import pytest
from aiohttp import web

from tests.support import CAPTURES, free_port, wait_for

ASKED = {
    "threadId": "t",
    "runId": "r",
    "state": {},
    "tools": [],
    "context": [],
    "forwardedProps": {},
}
ASKED["messages"] = [{"id": "u", "role": "user", "content": "Weather in Paris?"}]
STREAM = (CAPTURES / "agui" / "trpc-tools.sse").read_bytes().replace(b"\n", b"\r\n")


@pytest.fixture
def start_tap(start_collector):
    def start(url):
        collector = start_collector("tap", url, "--tap-port", 0)
        return collector, wait_for(lambda: re.search(r"front end at (\S+)", collector.stderr))[1]

    return start


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as session:
        yield session


async def test_bytes_pass_unchanged_and_unbuffered(aiohttp_server, start_tap, session):
    passed_on = asyncio.Event()
    half = STREAM.index("°".encode()) + 1

    async def agent(request):
        assert (await request.json(), request.headers["Authorization"]) == (ASKED, "Bearer mine")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(STREAM[:half])
        await passed_on.wait()
        for byte in STREAM[half:]:
            await response.write(bytes([byte]))
        return response

    app = web.Application()
    app.router.add_post("/agent", agent)
    collector, tap = start_tap(str((await aiohttp_server(app)).make_url("/agent")))
    async with session.post(tap, json=ASKED, headers={"Authorization": "Bearer mine"}) as reply:
        received = await reply.content.readexactly(half)
        assert collector.column("select status from runs") == ["running"]
        passed_on.set()
        assert received + await reply.read() == STREAM
    assert collector.rows("select status, input, output, duration_ms > 0 from runs") == [
        ["ok", "Weather in Paris?", "It is 14°C with light rain in Paris; Lyon is sunny.", True]
    ]
    results = collector.column("select output from spans where kind = 'tool' order by first_seq")
    assert results[1] == {"result": "14°C, light rain"}


async def test_it_goes_only_to_its_url_and_only_for_local_pages(aiohttp_server, start_tap, session):
    seen = []

    async def anything(request):
        seen.append(request.path_qs)
        return web.Response(status=302, headers={"Location": "/elsewhere"})

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", anything)
    _, tap = start_tap(str((await aiohttp_server(app)).make_url("/api")))

    async def status(path, **headers):
        url = aiohttp.client.URL(tap + path, encoded=True)
        async with session.get(url, headers=headers, allow_redirects=False) as reply:
            return reply.status, reply.headers.get("Access-Control-Allow-Origin")

    assert await status("/?a=1", Origin="http://localhost:3000") == (302, "http://localhost:3000")
    assert await status("/api/tasks") == await status("/tasks") == (302, None)
    assert await status("/%2e%2e/admin") == (403, None)
    assert (
        await status("/", Origin="http://evil.example")
        == await status("/", Host="evil.example")
        == (403, None)
    )
    assert seen == ["/api?a=1", "/api/tasks", "/api/tasks"]


async def test_a_broken_stream_stays_broken_and_a_dead_agent_is_named(
    aiohttp_server, start_tap, session
):
    async def agent(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(STREAM[:900])
        await started.wait()
        request.transport.close()
        return response

    started = asyncio.Event()
    app = web.Application()
    app.router.add_post("/", agent)
    server = await aiohttp_server(app)
    collector, tap = start_tap(str(server.make_url("/")))
    async with session.post(tap, json=ASKED) as reply:
        await reply.content.readexactly(900)
        started.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await reply.read()
    assert collector.column("select status from runs") == ["interrupted"]
    await server.close()
    async with session.post(tap, json=ASKED) as reply:
        assert (reply.status, "cannot reach" in await reply.text()) == (502, True)


PYDANTIC_AI = """
import sys, uvicorn
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

agent = Agent(TestModel(custom_output_text="Light rain today."))

@agent.tool_plain
def get_weather(city: str) -> str:
    return "14°C"

async def run(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)

app = Starlette(routes=[Route("/", run, methods=["POST"])])
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
"""


async def test_a_real_pydantic_ai_server(start_tap, session):
    def is_listening():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    port = free_port()
    server = subprocess.Popen([sys.executable, "-c", PYDANTIC_AI, str(port)])  # noqa: ASYNC220
    try:
        collector, tap = start_tap(f"127.0.0.1:{port}")
        wait_for(is_listening, 120)
        async with session.post(tap, json=ASKED) as reply:
            assert b"RUN_FINISHED" in await reply.read()
    finally:
        server.terminate()
        server.wait()
    assert collector.rows("select status, input, output from runs") == [
        ["ok", "Weather in Paris?", "Light rain today."]
    ]
    assert collector.rows("select name, output from spans where kind = 'tool'") == [
        ["get_weather", "14°C"]
    ]
