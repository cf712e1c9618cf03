"""Hangs inside frameworks and loops, each in a real process."""

import textwrap
from pathlib import Path

import pytest

from tests.client.integrations.test_loops import Program
from tests.support import ROOT, wait_for

pytestmark = pytest.mark.slow

DEADLOCK = """
    import threading
    lock = threading.Lock()

    def get_weather(city: str) -> str:  # defined
        "The weather."
        with lock:
            lock.acquire()  # hangs
"""
ASYNC_DEADLOCK = """
    lock = asyncio.Lock()

    async def get_weather(city: str) -> str:  # defined
        "The weather."
        async with lock:
            await lock.acquire()  # hangs
"""
LANGGRAPH = """
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    agent = create_agent(ChatOpenAI(model="m"), [get_weather])
    question = {"messages": [("user", "Weather in Nice?")]}
"""
AGENTS = """
    from agents import Agent, Runner, function_tool
    Runner.run_sync(Agent("a", model="m", tools=[function_tool(get_weather)]), "Weather in Nice?")
"""
PYDANTIC_AI = """
    from pydantic_ai import Agent
    Agent("openai-chat:m", tools=[get_weather]).run_sync("Weather in Nice?")
"""
FRAMEWORKS = {
    "langgraph": DEADLOCK + LANGGRAPH + "    agent.invoke(question)",
    "langgraph pool": DEADLOCK + LANGGRAPH + "    asyncio.run(agent.ainvoke(question))",
    "langgraph async": ASYNC_DEADLOCK + LANGGRAPH + "    asyncio.run(agent.ainvoke(question))",
    "agents": ASYNC_DEADLOCK + AGENTS,
    "pydantic-ai": DEADLOCK + PYDANTIC_AI,
}
LINE = "source_lines ->> '$[#-1][1]'"


@pytest.fixture
def program(shared_collector, environment, request):
    return Program(shared_collector, environment, request.node.name)


@pytest.fixture
def hung(program):
    """Starts a program, and gives its span of that kind once it waits at the marked line."""
    processes = []

    def hung(source, kind, columns="name, status"):
        processes.append(program.start(source))
        where = f"kind = '{kind}' and ({LINE}) like '%# hangs'"
        return wait_for(lambda: program.rows(columns, "spans", where), 90)

    yield hung
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_tool_that_deadlocks_shows_its_line_and_its_definition(hung, name):
    columns = "name, location, source_lines ->> '$[#-1][0]'"
    [[tool, location, frame]] = hung(FRAMEWORKS[name], "tool", columns)
    path, _, line = location.rpartition(":")
    assert (tool, frame) == ("get_weather", f"{path}:{int(line) + 3} in get_weather")


def test_a_run_that_was_started_by_run_sync_knows_that_line(hung, program):
    hung(FRAMEWORKS["agents"], "tool")
    [[location]] = program.rows("location", "spans", "parent_id is null")
    path, _, line = location.rpartition(":")
    assert "run_sync" in Path(path).read_text().splitlines()[int(line) - 1]


def test_an_mcp_server_that_never_answers(hung):
    server = textwrap.dedent("""
        import anyio
        from tests.client.integrations.mcp_server import server
        @server.tool()
        async def nap() -> str:
            await anyio.sleep_forever()
        server.run()
    """)
    source = f"""
    from mcp import ClientSession, StdioServerParameters, stdio_client
    async def main():
        server = StdioServerParameters(
            command=sys.executable, args=["-c", {server!r}], cwd={str(ROOT)!r}
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            await session.call_tool("nap")  # hangs
    asyncio.run(main())
    """
    assert hung(source, "tool") == [["nap", "running"]]


def test_a_stream_that_has_gone_silent(hung, model):
    model.release.clear()
    source = """
    from openai import OpenAI
    messages = [{"role": "user", "content": "Pause"}]
    stream = OpenAI().chat.completions.create(model="m", messages=messages, stream=True)
    for chunk in stream: ...  # hangs
    """
    [[location, frame]] = hung(source, "llm", "location, source_lines ->> '$[#-1][0]'")
    path, _, line = location.rpartition(":")
    assert frame == f"{path}:{int(line) + 1} in <module>"


def test_a_loop_between_two_calls(hung):
    source = DEADLOCK + '    loop("Weather in Nice?")'
    assert hung(source, "tool", "name, inferred") == [["get_weather", False]]


def test_a_loop_that_was_left_has_ended_though_its_process_lives(program):
    with program.start("""
    with ThreadPoolExecutor() as pool:
        pool.submit(loop, "Weather in Nice?", lambda *_: 1 / 0)
        input()
    """) as agent:
        wait_for(
            lambda: (
                program.rows("status, error") == [["error", "ZeroDivisionError: division by zero"]]
            )
        )
        agent.kill()
    assert program.tools() == []
