"""Model calls over WebSockets."""

import pytest

from tests.client.integrations.scripted_socket import scripted_socket

pytestmark = pytest.mark.slow

PROGRAM = """
    import aiohttp, json, openai, os, websockets
    from websockets.sync.client import connect

    HEADERS = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    ENDS = ("response.completed", "error")

    def asking(prompt, **more):
        return json.dumps({"type": "response.create", "model": "gpt-5", "input": prompt} | more)

    async def talk(library, prompt):
        # Stops at the reply's last event, or at the first delta of one that stalls.
        url, asked = BASE + "/responses?key=made-up-query", asking(prompt)
        def is_enough(message):
            kind = json.loads(message)["type"] if message else "error"
            return kind in ENDS or (prompt == "Stall" and kind.endswith("delta"))
        try:
            if library == "aiohttp":
                async with aiohttp.ClientSession(headers=HEADERS) as session:
                    async with session.ws_connect(url.replace("ws", "http", 1)) as socket:
                        await socket.send_str(asked)
                        async for message in socket:
                            if is_enough(message.data): break
            elif library == "asyncio":
                async with websockets.connect(url, additional_headers=HEADERS) as socket:
                    await socket.send(asked)
                    async for message in socket:
                        if is_enough(message): break
            elif library == "fragments":
                with connect(url, additional_headers=HEADERS) as socket:
                    socket.send([asked[:9], asked[9:]])
                    while not is_enough("".join(socket.recv_streaming())): pass
            else:
                import websocket
                socket = websocket.create_connection(url, header=HEADERS)
                socket.send(asked)
                while not is_enough(socket.recv()): pass
                socket.close()
        except websockets.ConnectionClosed:
            pass
"""
CALLS = "kind = 'llm'"


@pytest.fixture(scope="module", autouse=True)
def base(host):
    with scripted_socket() as url:
        host.run(f"BASE = {url!r}")
        yield url


@pytest.mark.parametrize("library", ["asyncio", "fragments", "aiohttp", "websocket"])
def test_each_way_that_a_response_ends(case, base, library):
    if library == "websocket":
        case.needs("__import__('importlib.util').util.find_spec('websocket')")
    case.run(f"""
        for prompt in ("Hello", "Refuse", "Drop", "Leave", "Stall"):
            await talk({library!r}, prompt)
    """)
    rows = case.rows("input ->> '$[0].content', status, output ->> 'content', input_tokens, error")
    assert [one[:4] for one in rows] == [
        ["Hello", "ok", "It rains.", 900],
        ["Refuse", "error", None, None],
        ["Drop", "error", "It ", None],
        ["Leave", "interrupted", "It ", None],
        ["Stall", "cancelled", "It ", None],
    ]
    assert rows[1][4] == "HTTP 401: No such key [redacted]"
    assert "1011" in rows[2][4]
    assert set(case.column("attributes ->> 'url'")) == {f"{base}/responses"}
    assert not any(one in case.everything_sent() for one in ("made-up-query", "private", "codex."))


def test_a_tool_loop_of_the_sdk_is_one_run(case):
    live = case.run("""
        def loop():
            tools = {"get_weather": lambda city: f"Rain in {city}"}
            offered = [{"type": "function", "name": "get_weather"}]
            with openai.OpenAI(websocket_base_url=BASE).responses.connect() as socket:
                def ask(**more):
                    socket.response.create(model="gpt-5", tools=offered, **more)
                    return next(one for one in socket if one.type in ENDS).response
                first = ask(input="Weather in Nice?")
                result = tools["get_weather"](**json.loads(first.output[0].arguments))
                given = {"type": "function_call_output", "call_id": first.output[0].call_id}
                ask(input=[given | {"output": result}], previous_response_id=first.id)
                socket.response.create(model="gpt-5", input="Stall")
                next(one for one in socket if one.type.endswith("delta"))
                return running()
        result = loop()
    """)
    assert [one[3] for one in live if one[0] == "llm"] == ["It "]
    runs = case.rows("status, input, output, input_tokens, cost_usd > 0", view="runs")
    assert runs[0] == ["ok", "Weather in Nice?", "It rains.", 1800, True]
    assert case.rows("input, output, duration_ms is not null", "kind = 'tool'") == [
        [{"city": "Nice"}, "Rain in Nice", True]
    ]
    assert not any("agents_devtools" in (one or "") for one in case.column("location", CALLS))
    reply = case.column("payload -> 'reply'", "payload ->> 'kind' = 'llm'", "events")[1]
    assert (reply["framing"], reply["names"][-1]) == ("sse", "response.completed")


def test_lanes_are_told_apart(case):
    case.run("""
        async with openai.AsyncOpenAI(websocket_base_url=BASE).responses.connect() as socket:
            await socket.response.create(model="gpt-5", input="First", stream_id="a")
            await socket.response.create(model="gpt-5", input="Second", stream_id="b")
            await socket.response.create(model="gpt-5", generate=False, stream_id="b")
            for _ in range(3):
                while (await socket.recv()).type not in ENDS: pass
    """)
    assert case.rows("request ->> 'input', status, output ->> 'content'", CALLS) == [
        ["First", "ok", "It rains."],
        ["Second", "ok", "It snows."],
        [None, "ok", None],
    ]


def test_a_socket_that_is_not_read_is_one_span_and_others_are_none(case, base):
    case.run("""
        for path in ("/realtime?model=gpt-realtime&key=made-up-query", "/prices"):
            with connect(BASE + path) as socket:
                for _ in range(2):
                    socket.send(asking("Hello"))
                    assert socket.recv() == asking("Hello")
    """)
    [(*span, attributes)] = case.rows("kind, status, model, input_tokens, cost_usd, attributes")
    assert span == ["llm", "ok", "gpt-realtime", None, None]
    assert "not read" in attributes.pop("unread")
    place = {"url": f"{base}/realtime", "host": "127.0.0.1", "provider": "openai"}
    assert attributes == {"api": "unread"} | place
