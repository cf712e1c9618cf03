"""The assistant over real sockets. The protocol's own models judge every event."""

import json

import aiohttp
import pytest

from agents_devtools_demo.serving.server import serving

core = pytest.importorskip("ag_ui.core")
EVENT = pytest.importorskip("pydantic").TypeAdapter(core.Event)


@pytest.fixture
async def client(agent):
    async with serving(agent) as url, aiohttp.ClientSession(url) as session:
        yield session


def checked(events):
    """One run's events, having checked their shapes and that whatever opens is closed in turn."""
    assert [event["type"] for event in events].count("RUN_STARTED") == 1
    assert events[0]["type"] == "RUN_STARTED"
    open_id = None
    for event in events:
        assert not EVENT.validate_python(event).model_extra
        subject = event.get("toolCallId") or event.get("messageId")
        if event["type"].endswith(("_CONTENT", "_ARGS", "_END")):
            assert subject == open_id
        else:
            assert open_id is None
        if event["type"].endswith(("_START", "_END")):
            open_id = subject if event["type"].endswith("_START") else None
    assert events[-1]["type"] in ("RUN_FINISHED", "RUN_ERROR")
    return events


def request(text, **more):
    message = core.UserMessage(id="m", content=text)
    given = core.RunAgentInput(thread_id="t", run_id="r", messages=[message], **more)
    return given.model_dump(mode="json", by_alias=True)


async def post(client, body):
    async with client.post("/agui", json=body, raise_for_status=True) as response:
        assert response.content_type == "text/event-stream"
        frames = (await response.text()).removesuffix("\n\n").split("\n\n")
    return checked([json.loads(frame.removeprefix("data: ")) for frame in frames])


async def rest_of_run(socket, *events):
    events = list(events)
    while not events or events[-1]["type"] not in ("RUN_FINISHED", "RUN_ERROR"):
        events.append(await socket.receive_json(timeout=30))
    return checked(events)


def fields(events, type, name):
    return [event[name] for event in events if event["type"] == type]


async def test_a_run_streams_its_tools_and_text(client):
    events = await post(client, request("Recommend a tent for rain"))
    assert fields(events, "TOOL_CALL_START", "toolCallName") == ["search", "recommend"]
    assert "card" in json.loads(fields(events, "TOOL_CALL_RESULT", "content")[-1])
    assert "".join(fields(events, "TEXT_MESSAGE_CONTENT", "delta")) == events[-1]["result"]


async def test_a_failed_run_ends_with_its_error(client):
    events = await post(client, request("Tell me when order 1043 has shipped"))
    assert (events[-1]["type"], events[-1]["message"]) == ("RUN_ERROR", "No answer after 8 steps.")


@pytest.mark.parametrize(
    ("status", "approved", "answer"),
    [
        ("resolved", True, "is refunded"),
        ("resolved", "no", "not approved"),
        ("cancelled", True, "not approved"),
    ],
)
async def test_an_interrupt_is_resumed_by_its_id(client, status, approved, answer):
    [interrupt] = (await post(client, request("Refund order 1042")))[-1]["outcome"]["interrupts"]

    def reply(id):
        entry = core.ResumeEntry(interrupt_id=id, status=status, payload={"approved": approved})
        return request("Refund order 1042", resume=[entry])

    assert (await client.post("/agui", json=reply("another"))).status == 400
    events = await post(client, reply(interrupt["id"]))
    assert fields(events, "TOOL_CALL_RESULT", "toolCallId") == [interrupt["toolCallId"]]
    assert answer in events[-1]["result"]


@pytest.mark.parametrize("body", [b"\xff", b"{}", b'{"threadId":"t","runId":"r","messages":[]}'])
async def test_a_bad_request_is_refused(client, body):
    assert (await client.post("/agui", data=body)).status == 400


async def test_web_pages_are_refused(client):
    headers = {"Origin": "https://example.com"}
    assert (await client.post("/agui", json=request("1 + 1"), headers=headers)).status == 403
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await client.ws_connect("/ws", headers=headers)


async def test_a_socket_cancels_retries_and_approves(agent, client):
    agent.model.stalls = 1
    async with client.ws_connect("/ws") as socket:
        await socket.send_str("nonsense")
        assert (await socket.receive_json())["type"] == "RUN_ERROR"
        await socket.send_json({"type": "ask", "text": "Refund order 1042"})
        started = await socket.receive_json()
        await socket.send_json({"type": "cancel"})
        assert (await rest_of_run(socket, started))[-1]["outcome"] == {"type": "cancelled"}
        agent.model.stalls = 0
        await socket.send_json({"type": "retry"})
        assert (await rest_of_run(socket))[-1]["outcome"]["type"] == "interrupt"
        await socket.send_json({"type": "approve"})
        assert "is refunded" in (await rest_of_run(socket))[-1]["result"]
