"""MCP with no line of its own. `watch_mcp` alone is in test_lines.py."""

import pytest

from tests.client.integrations.cases import TOOLS, Case, Host
from tests.support import free_port

pytestmark = pytest.mark.slow

PROGRAM = """
    observability = devtools()

    import anyio, contextlib, logging, mcp, sys
    from agents_devtools.integrations import watch_mcp
    from mcp.shared.memory import create_client_server_memory_streams
    from tests.client.integrations import mcp_server

    logging.disable()
    server = mcp_server.server
    has_client = hasattr(mcp, "Client")
    command = {"command": sys.executable, "args": [mcp_server.__file__]}

    @contextlib.asynccontextmanager
    async def streams():
        core = getattr(server, "_mcp_server", None) or server._lowlevel_server
        async with create_client_server_memory_streams() as (ours, theirs):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(core.run, *theirs, core.create_initialization_options())
                yield ours
                tasks.cancel_scope.cancel()

    @contextlib.asynccontextmanager
    async def session():
        async with streams() as ours, mcp.ClientSession(*ours) as opened:
            await opened.initialize()
            yield opened

    def client(**options):
        return mcp.Client(server, **options)
"""
CONNECTION = "split_part(connection_id, '#', 1), status, reason"
CALLS = """
    async with {} as opened:
        await opened.call_tool("get_weather", {{"city": "Paris"}})
        await opened.call_tool(name="get_weather", arguments={{"city": "Pariss"}})
"""


def states(case):
    return case.column("payload ->> 'state'", "type = 'mcp:client:connect'", "events")


@pytest.mark.parametrize(
    "opening",
    [
        "session()",
        "client()",
        "client(mode='legacy')",
        "watch_mcp(observability, session(), 'weather')",
        "watch_mcp(observability, client())",
    ],
)
def test_a_session_and_its_calls_show_once(case, opening):
    if "client" in opening:
        case.needs("has_client")
    case.run(CALLS.format(opening))
    assert case.rows("kind, name, status, input, output, attributes ->> 'server'") == [
        ["tool", "get_weather", "ok", {"city": "Paris"}, {"result": "rain"}, "weather"],
        ["tool", "get_weather", "error", {"city": "Pariss"}, None, "weather"],
    ]
    assert case.rows(CONNECTION, view="connections") == [["weather", "closed", None]]
    assert states(case) == ["ready"]


@pytest.mark.parametrize("opening", ["session()", "client()"])
def test_the_programs_own_exception_passes_and_is_not_the_connections(case, opening):
    if "client" in opening:
        case.needs("has_client")
    assert case.run(f"""
        try:
            async with {opening}:
                raise KeyError("mine")
        except* KeyError:
            result = True
    """)
    assert case.rows(CONNECTION, view="connections") == [["weather", "closed", None]]


def test_a_server_that_is_down(case):
    case.needs("has_client")
    url = f"http://127.0.0.1:{free_port()}/mcp"
    assert case.run(f"""
        try:
            async with mcp.Client("{url}?key=made-up"): ...
        except Exception:
            result = True
    """)
    assert case.rows("payload ->> 'state', payload ->> 'url'", view="events") == [["failed", url]]
    assert "made-up" not in case.everything_sent()


def test_a_server_that_hangs_up_on_the_greeting(case):
    assert case.run("""
        async with create_client_server_memory_streams() as (ours, theirs):
            async with mcp.ClientSession(*ours) as opened:
                greeting = asyncio.create_task(opened.initialize())
                await theirs[0].receive()
                await theirs[1].aclose()
                await asyncio.wait([greeting])
        result = greeting.exception() is not None
    """)
    assert states(case) == ["failed"]
    assert case.rows("1", view="connections") == []


def test_a_frameworks_call_of_a_server_in_another_process_counts_once(case):
    case.run("""
        import agents, agents.mcp, openai

        model = agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI())
        async with agents.mcp.MCPServerStdio(command, client_session_timeout_seconds=60) as weather:
            agent = agents.Agent(name="forecaster", model=model, mcp_servers=[weather])
            await agents.Runner.run(agent, "Weather in Nice?")
    """)
    assert case.rows("kind, status", "name = 'get_weather'") == [["tool", "ok"], ["step", "ok"]]
    assert case.ancestors("get_weather") == ["forecaster", "get_weather"]
    assert case.column("status", view="connections") == ["closed"]


def test_a_tool_that_the_framework_renamed_counts_once(case):
    case.run("""
        from langchain_core.tools import tool

        @tool
        async def forecast(city: str) -> str:
            "Look it up."
            return (await opened.call_tool("get_weather", {"city": city})).content[0].text

        async with session() as opened:
            await forecast.ainvoke({"city": "Paris"})
    """)
    assert case.rows("kind, name") == [["tool", "forecast"], ["step", "get_weather"]]


def test_a_call_in_a_hand_written_loop_counts_once(case):
    case.run("""
        import json, openai

        async with session() as opened, openai.AsyncOpenAI() as gpt:
            messages = [{"role": "user", "content": "Weather in Nice?"}]
            reply = await gpt.chat.completions.create(model="m", messages=messages)
            [call] = (said := reply.choices[0].message).tool_calls
            answer = await opened.call_tool(call.function.name, json.loads(call.function.arguments))
            told = {"role": "tool", "tool_call_id": call.id, "content": answer.content[0].text}
            await gpt.chat.completions.create(model="m", messages=[*messages, said, told])
    """)
    assert case.rows("name, attributes ->> 'server'", TOOLS) == [["get_weather", "weather"]]
    assert case.column("spans", view="runs") == [4]


@pytest.mark.parametrize(
    ("options", "opening", "spans"),
    [
        ("capture_content=False", "session()", 2),
        ("integrations=False", "session()", 0),
        ("integrations=False", "watch_mcp(observability, session())", 2),
    ],
)
def test_the_hooks_options(shared_collector, model, environment, options, opening, spans):
    host = Host(environment)
    try:
        host.run(f"from functools import partial; devtools = partial(devtools, {options})")
        host.run(PROGRAM)
        case = Case(host, shared_collector, model)
        case.run(CALLS.format(opening))
    finally:
        host.stop()
    assert len(case.rows("name", TOOLS)) == spans
    if "content" in options:
        assert "Paris" not in case.everything_sent()
        assert "No such" not in case.everything_sent()


def test_the_manuals_example(case):
    case.needs("has_client")
    case.run_docs("MCP")
    case.run("await forecast(server)")
    assert case.rows("kind, status") == [["tool", "ok"]]
