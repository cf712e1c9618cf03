"""What is left when a hook does not fit. `make test-frameworks` runs it on other versions."""

import pytest

from tests.client.integrations.cases import TOOLS, Case, Host
from tests.client.integrations.scripted import ANSWER

pytestmark = pytest.mark.slow

# Our hooks look in a class's own namespace, so a subclass stands for a version that moved a method.
MOVED = """
    import pydantic_ai, sys
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel

    tools = sys.modules.get("pydantic_ai.tool_manager") or pydantic_ai._tool_manager
    {0} = type("Moved", ({0},), {{}})
"""


@pytest.fixture
def fresh(environment):
    host = Host(environment)
    yield host
    host.stop()


def warnings(case):
    return case.column("payload ->> 'reason'", "type = 'devtools:integration'", "events")


def test_every_hook_fits(fresh, shared_collector, model):
    case = Case(fresh, shared_collector, model)
    hooked = case.run("""
        import agents, langchain.agents, mcp, pydantic_ai
        from agents_devtools._patching.frameworks import hooked_modules
        from langchain_core.runnables import RunnableLambda

        RunnableLambda(len).invoke("")  # LangChain imports its tracing at the first run
        result = hooked_modules()
    """)
    assert warnings(case) == []
    assert {"agents", "langchain_core", "langgraph", "mcp", "pydantic_ai"} <= set(hooked)


@pytest.mark.parametrize(
    ("moved", "warning", "is_rebuilt"),
    [
        ("pydantic_ai.Agent", "Turned off", True),
        ("tools.ToolManager", "This version does not show tool calls", False),
    ],
)
def test_a_misfit_falls_back_to_the_wire_and_the_messages(
    fresh, shared_collector, model, moved, warning, is_rebuilt
):
    fresh.run(MOVED.format(moved))
    case = Case(fresh, shared_collector, model)
    case.run("""
        def get_weather(city: str) -> str:
            return "rain"

        await Agent(OpenAIChatModel("m"), tools=[get_weather]).run("Weather in Nice?")
    """)
    [reason] = warnings(case)
    assert reason.startswith(warning)
    assert case.rows("status, input, output, inferred", view="runs") == [
        ["ok", "Weather in Nice?", ANSWER, is_rebuilt]
    ]
    assert case.rows("name, input, output, inferred", TOOLS) == [
        ["get_weather", {"city": "Nice"}, "rain", True]
    ]
    case.assert_tokens_are_those_served()
