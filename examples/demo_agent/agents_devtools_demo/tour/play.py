"""Play scenarios side by side, each with its own instance and files."""

import asyncio
import tempfile
import textwrap
from pathlib import Path

from agents_devtools_demo.agent import ShopAssistant
from agents_devtools_demo.models.calling import Model
from agents_devtools_demo.models.scripted import ScriptedModel
from agents_devtools_demo.pace import pause
from agents_devtools_demo.tour.scenarios import SCENARIOS, Stage
from agents_devtools_demo.turn import AgentError

_QUESTIONS = {
    "stall": "What went wrong?",
    "hang": "Where is it stuck?",
    "cache": "Where did the tokens go?",
    "replay": "Can I run it again?",
}


async def play(hints: dict[str, str], then_chat: bool, real_model: bool, may_wait: bool) -> bool:
    """Play the scenarios that `hints` names. False if one failed other than as it is meant to."""
    model: Model = ScriptedModel()
    if real_model:  # what needs aiohttp is imported late, so that the first run starts at once
        from agents_devtools_demo.models.openai import OpenAIModel

        model = OpenAIModel()
    print(f"  Model: {model.labels['model']}\n")
    for name, hint in hints.items():
        print(f"  {name:<20} {hint}")
    if all(name in hints for name in _QUESTIONS):
        print("\n  Start with these. Each is an instance in the page:\n")
        for name, question in _QUESTIONS.items():
            print(f"  {question:<26} {name}")
    with tempfile.TemporaryDirectory(prefix="agents-devtools-demo-") as root:
        async with asyncio.TaskGroup() as group:
            played = []
            for name in hints:
                stage = Stage(name, model, Path(tempfile.mkdtemp(dir=root)), may_wait)
                played.append(group.create_task(_play_one(name, stage)))
                await pause(0.3)
        if then_chat:
            from agents_devtools_demo.serving.chat import chat

            await chat(ShopAssistant("chat", model, Path(root)))
    return all(task.result() for task in played)


async def _play_one(name: str, stage: Stage) -> bool:
    went_as_meant = True
    try:
        await SCENARIOS[name](stage)
    except AgentError as error:
        went_as_meant = False
        stage.transcript.append(f"Error: {error}")
    print(f"\n  {name}\n" + textwrap.indent("\n".join(stage.transcript), "    "))
    return went_as_meant
