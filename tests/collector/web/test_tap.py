import asyncio
import gzip
import json
import re
import socket
import subprocess
import sys

import aiohttp
import pytest
from aiohttp import web

from tests.client.integrations.scripted import ANSWER, KEY, ScriptedModel
from tests.support import CAPTURES, ROOT, free_port, wait_for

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


async def test_a_models_chunks_are_joined_and_show_though_it_stalls(
    aiohttp_server, start_tap, session
):
    frame, turns = b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n', asyncio.Queue()

    async def model(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        while await turns.get():
            await response.write(frame)
        return response

    app = web.Application()
    app.router.add_post("/chat/completions", model)
    collector, tap = start_tap(str((await aiohttp_server(app)).make_url("/chat/completions")))
    async with session.post(tap, json={"model": "m", "messages": ASKED["messages"]}) as reply:
        for _ in range(100):
            turns.put_nowait(True)
            await reply.content.readexactly(len(frame))
        said = "select status, output from spans where kind = 'llm'"
        wait_for(lambda: collector.rows(said) == [["running", "a" * 100]])
        turns.put_nowait(False)
    assert collector.column("select count(*) from events where type = 'span:delta'")[0] < 100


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


async def test_a_reconnect_goes_on_with_the_same_run(aiohttp_server, start_tap, session):
    events = [
        {"type": "RUN_STARTED", "runId": "r"},
        {"type": "TEXT_MESSAGE_START", "messageId": "m"},
        *({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": one} for one in "aab"),
        {"type": "TEXT_MESSAGE_END", "messageId": "m"},
        {"type": "RUN_FINISHED"},
    ]
    frames = [f"id: é{n}\ndata: {json.dumps(one)}\n\n" for n, one in enumerate(events)]
    # It resumes where it is asked to; then from the start; then repeats all that it has.
    answers = {None: frames[:3], "é2": frames[3:4], "é3": frames, "é6": frames}

    async def agent(request):
        text = "".join(answers[request.headers.get("Last-Event-ID")])
        return web.Response(text=text, content_type="text/event-stream")

    app = web.Application()
    app.router.add_get("/", agent)
    collector, tap = start_tap(str((await aiohttp_server(app)).make_url("/")))
    expected = [["interrupted", "a"], ["interrupted", "aa"], ["ok", "aab"], ["ok", "aab"]]
    for last_id, row in zip(answers, expected, strict=True):
        async with session.get(tap, headers={"Last-Event-ID": last_id} if last_id else {}) as reply:
            await reply.read()
        assert collector.rows("select status, output from spans") == [row, row]
    assert collector.column("select type from events where type not like 'span:%'") == []


async def test_what_is_read_and_what_is_said_to_be_unread(aiohttp_server, start_tap):
    events = {"Content-Type": "Text/Event-Stream; charset=latin-1"}
    answers = [
        (200, events | {"Content-Encoding": "GZIP"}),
        (200, {"Content-Type": "text/plain"}),
        (500, events),
        (200, events | {"Content-Encoding": "br"}),
        (200, {"Content-Type": "application/vnd.ag-ui.event+proto"}),
    ]

    async def agent(request):
        n = int(request.query["n"])
        status, headers = answers[n]
        body = f'data: {{"type": "RUN_STARTED", "runId": "é{n}"}}\n\n'.encode()
        return web.Response(body=body if n else gzip.compress(body), status=status, headers=headers)

    app = web.Application()
    app.router.add_get("/", agent)
    collector, tap = start_tap(str((await aiohttp_server(app)).make_url("/")))
    accept = {"Accept": "text/event-stream"}
    async with aiohttp.ClientSession(auto_decompress=False) as session:
        for n in range(len(answers)):
            async with session.get(tap, params={"n": n}, headers=accept if n else {}) as reply:
                await reply.read()
    assert collector.column("select run_id from runs order by all") == ["é0", "é1", "é2"]
    notes = collector.column("select payload from events where type not like 'span:%' order by seq")
    for note, cause in zip(notes, ("with 500", "encoded as br", "protobuf"), strict=True):
        assert cause in str(note)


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


@pytest.mark.slow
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


NODE_AGENT = """
import OpenAI from "openai";
const client = new OpenAI({ baseURL: process.argv[1], apiKey: process.argv[2] });
const ask = (content, more) =>
  client.chat.completions.create({ model: "m", messages: [{ role: "user", content }], ...more });
let said = "";
for await (const chunk of await ask("Hello", { stream: true }))
  said += chunk.choices[0].delta.content ?? "";
await ask("Busy");
await ask("Refuse").catch(() => {});
console.log(said);
"""


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / "node_modules" / "openai").exists(), reason="needs `npm install`")
def test_a_node_agent_needs_only_its_base_url_changed(start_tap):
    with ScriptedModel() as model:
        collector, tap = start_tap(f"{model.url}/v1")
        command = ["node", "--input-type=module", "-e", NODE_AGENT, tap, KEY]
        assert subprocess.check_output(command, cwd=ROOT, text=True).strip() == ANSWER
        model.shutdown()
    wait_for(lambda: not collector.rows("from spans where status = 'running'"))
    columns = (
        "input ->> '$[0].content', status, output ->> 'content', error, attributes -> 'retries'"
    )
    assert collector.rows(f"select {columns} from spans order by first_seq") == [
        ["Hello", "ok", ANSWER, None, None],
        ["Busy", "ok", ANSWER, None, 1],
        ["Refuse", "error", None, "HTTP 401: No such key [redacted]", None],
    ]
    assert collector.rows("select status, attempts from incidents") == [["completed", 2]]
    assert KEY not in json.dumps(collector.get("/events"))
