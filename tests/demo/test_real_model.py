"""The path that `--model` takes, against a local server that speaks Chat Completions."""

import asyncio
import json

import pytest
from aiohttp import web

from agents_devtools_demo.models.openai import OpenAIModel
from agents_devtools_demo.turn import AgentError
from tests.support import cli

pytestmark = pytest.mark.slow

KEY = "made-up-key"
USAGE = {
    "prompt_tokens": 31,
    "completion_tokens": 7,
    "prompt_tokens_details": {"cached_tokens": 16},
}


def frame(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def saying(text):
    thinking = frame(role="assistant", content=None, reasoning_content="private musings")
    return [thinking, frame(content=text), frame("stop"), {"choices": [], "usage": USAGE}]


def calling(*calls):
    """The calls' arguments arrive in interleaved pieces."""
    heads, tails = [], []
    for index, (name, arguments) in enumerate(calls):
        text = json.dumps(arguments)
        head = {
            "index": index,
            "id": f"c{index}",
            "function": {"name": name, "arguments": text[:4]},
        }
        heads.append(frame(tool_calls=[head]))
        tails.append(frame(tool_calls=[{"index": index, "function": {"arguments": text[4:]}}]))
    return [*heads, *tails, frame("tool_calls")]


class Endpoint:
    def __init__(self):
        self.replies, self.requests = [], []

    async def complete(self, request):
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        self.requests.append(await request.json())
        reply = self.replies.pop(0)
        if isinstance(reply, web.Response):
            return reply
        body = "".join(f": ping\r\n\r\ndata: {json.dumps(one)}\r\n\r\n" for one in reply)
        return web.Response(text=f"{body}data: [DONE]\n\n", content_type="text/event-stream")


@pytest.fixture
async def endpoint(aiohttp_server, agent, monkeypatch):
    endpoint, app = Endpoint(), web.Application()
    app.router.add_post("/v1/chat/completions", endpoint.complete)
    server = await aiohttp_server(app)
    monkeypatch.setenv("OPENAI_BASE_URL", str(server.make_url("/v1/")))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_MODEL", "local")
    agent.model = OpenAIModel()
    return endpoint


async def test_the_same_loop_runs_on_a_real_endpoint(agent, conversation, endpoint, events, load):
    calls = calling(("calculate", {"expression": "6 * 7"}), ("sql", {"query": "select 5 as n"}))
    endpoint.replies = [saying("I will work it out."), calls, saying("42 and 5")]
    assert (await agent.ask(conversation, "Two sums, please")).answer == "42 and 5"
    planning, _, answering = endpoint.requests
    assert "tools" not in planning
    assert answering["tools"] == json.loads(json.dumps(agent.toolbox.schemas))
    assert answering["messages"][-2:] == [
        {"role": "tool", "tool_call_id": "c0", "content": '{"value": 42}'},
        {"role": "tool", "tool_call_id": "c1", "content": '{"rows": [{"n": 5}]}'},
    ]
    assert load(events).rows(
        "select model, input_tokens, output_tokens, cached_tokens, attributes from spans "
        "where kind = 'llm' order by first_seq offset 1"
    ) == [
        ["local", None, None, None, {"finish_reason": "tool_calls"}],
        ["local", 31, 7, 16, {"finish_reason": "stop"}],
    ]
    assert KEY not in json.dumps(events)
    assert "private musings" not in json.dumps(events)


async def test_one_approval_covers_one_refund(agent, conversation, endpoint):
    refunds = calling(("refund", {"order_id": 1041}), ("refund", {"order_id": 1042}))
    endpoint.replies = [saying("I will refund both."), refunds]
    await agent.ask(conversation, "Refund everything")
    assert (await agent.resume(conversation, approved=True)).answer is None
    assert await agent.shop.read("select id from orders where status = 'refunded'") == [
        {"id": 1041}
    ]


async def test_a_cut_stream_is_asked_for_again(agent, conversation, endpoint, events):
    torn = web.Response(text=f'data: {json.dumps(frame(content="Hel"))}\n\ndata: {{"choi')
    endpoint.replies = [saying("I will greet."), torn, saying("Hello")]
    assert (await agent.ask(conversation, "Hi")).answer == "Hello"
    steps = [event["type"] for event in events if event["type"].startswith("recovery:")]
    assert steps == ["recovery:detected", "recovery:attempt", "recovery:completed"]


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ({"status": 401, "text": f"Wrong key: {KEY}"}, r"401 Wrong key: \[key\]"),
        ({"text": 'data: {"error": {"message": "overloaded"}}\n\n'}, "overloaded"),
        ({"text": "data: <html>\n\n"}, "JSONDecodeError"),
    ],
)
async def test_a_refusal_fails_the_run_and_a_retry_mends_it(
    agent, conversation, endpoint, reply, told
):
    endpoint.replies = [saying("I will greet."), web.Response(**reply), saying("Hello")]
    with pytest.raises(AgentError, match=told):
        await agent.ask(conversation, "Hi")
    assert (await agent.resume(conversation)).answer == "Hello"


async def test_the_key_is_spent_only_with_the_flag(endpoint):
    command = ("demo", "report", "--exit", "--port", 0, "--ui-port", 0)
    scripted = await asyncio.to_thread(cli, *command)
    assert (scripted.returncode, endpoint.requests) == (0, [])
    endpoint.replies = [saying("I will say so."), saying("Nobody knows.")]
    real = await asyncio.to_thread(cli, *command, "--model")
    assert real.returncode == 0
    assert "Nobody knows." in real.stderr
