import json
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import WSCloseCode, WSMsgType, web

from agents_devtools_collector.web.sockets import push
from agents_devtools_collector.web.state import STATE
from tests.support import event

HANDSHAKE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Key": "A" * 22 + "==",
    "Sec-WebSocket-Version": "13",
}


@pytest.fixture
async def session(collector):
    async with aiohttp.ClientSession(collector.url) as session:
        yield session


async def test_handshakes_that_are_refused(session):
    async with session.get("/ws", headers=HANDSHAKE | {"Sec-WebSocket-Version": "14"}) as reply:
        assert (reply.status, reply.headers["Sec-WebSocket-Version"]) == (400, "13")
    async with session.head("/ws", headers=HANDSHAKE) as reply:
        assert reply.status == 400
    async with session.get("/ws", headers=HANDSHAKE | {"Origin": "http://localhost:1"}) as reply:
        assert reply.status == 403


async def test_pings_text_and_each_way_to_close(collector, session):
    sockets = [await session.ws_connect("/ws", autoping=False) for _ in range(3)]
    for socket in sockets:
        assert (await socket.receive_json())["kind"] == "hello"
    polite, wordy, patient = sockets
    await polite.ping(b"there?")
    assert (await polite.receive())[:2] == (WSMsgType.PONG, b"there?")
    await polite.close()
    assert polite.close_code == WSCloseCode.OK
    await wordy.send_str("a" * 5000)
    assert (await wordy.receive())[:2] == (WSMsgType.CLOSE, WSCloseCode.MESSAGE_TOO_BIG)
    batch = json.dumps({"v": 1, "events": [{"event": event("x", text="a?")}]})
    assert collector.request("POST", "/ingest", batch.encode().replace(b"?", b"\xff"))[0] == 204
    assert "a\ufffd" in await patient.receive_str()
    collector.stop()
    assert (await patient.receive())[:2] == (WSMsgType.CLOSE, WSCloseCode.GOING_AWAY)


async def test_a_failure_of_ours_is_not_passed_off_as_a_shutdown(aiohttp_client):
    async def messages():
        yield b"one"
        raise ValueError

    async def handler(request):
        return await push(request, messages())

    app = web.Application()
    app[STATE] = SimpleNamespace(sockets=set())
    app.router.add_get("/", handler)
    socket = await (await aiohttp_client(app)).ws_connect("/")
    assert await socket.receive_str() == "one"
    assert (await socket.receive())[:2] == (WSMsgType.CLOSE, WSCloseCode.INTERNAL_ERROR)
