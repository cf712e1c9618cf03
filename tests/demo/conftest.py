import json

import pytest

from agents_devtools import devtools

# Its own hook would report this process to whatever collector the developer has running.
with pytest.MonkeyPatch.context() as patch:
    patch.setenv("AGENTS_DEVTOOLS", "0")
    from agents_devtools_demo.agent import ShopAssistant
    from agents_devtools_demo.models.scripted import ScriptedModel
    from agents_devtools_demo.turn import Conversation, Turn


@pytest.fixture(autouse=True)
def no_pauses_and_no_real_model(monkeypatch):
    monkeypatch.setenv("AGENTS_DEVTOOLS_DEMO_PACE", "0")
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_MODEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def events():
    return []


@pytest.fixture
def agent(tmp_path, events):
    """An assistant in this process, which reports to `events` and to no collector."""

    class Assistant(ShopAssistant):
        observability = devtools(enabled=False, base=events.append)

    return Assistant("test", ScriptedModel(), tmp_path)


@pytest.fixture
def conversation():
    return Conversation("customer", "one")


@pytest.fixture
def turn(conversation):
    return Turn(conversation, "A question", [], [])


@pytest.fixture
def call_tool(agent, turn):
    """What the model would be told after such a call."""

    async def call_tool(name, arguments, approved=None):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        turn.pending_calls = [{"id": "call", "function": {"name": name, "arguments": text}}]
        observation = await agent.toolbox.answer_next_call(turn, approved)
        return observation and json.loads(observation["content"])

    return call_tool
