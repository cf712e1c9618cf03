"""Each scenario sets up a real fault, and lets its own instance of the agent run into it."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from agents_devtools_demo.agent import INSTRUCTIONS, ShopAssistant
from agents_devtools_demo.database import transaction
from agents_devtools_demo.models.calling import MAX_ATTEMPTS, Model
from agents_devtools_demo.models.scripted import ScriptedModel
from agents_devtools_demo.pace import paced, pause
from agents_devtools_demo.scheduler import schedule
from agents_devtools_demo.tasks import TaskQueue
from agents_devtools_demo.tools.reservations import Reservations, Reserve
from agents_devtools_demo.tools.toolbox import Tool
from agents_devtools_demo.tour.process import run_python
from agents_devtools_demo.turn import NOBODY, AgentError, Audience, Conversation, Message, Turn


class Stage:
    """A scenario's agent, and the transcript of what it was asked."""

    def __init__(self, name: str, model: Model, folder: Path, may_wait: bool = False) -> None:
        self.folder, self.may_wait = folder, may_wait  # for a person
        self.agent = ShopAssistant(name, model, folder)
        self.conversation = Conversation("customer", name)
        self.transcript: list[str] = []

    async def ask(self, question: str, audience: Audience = NOBODY) -> Turn:
        self.transcript.append(f"> {question}")
        turn = await self.agent.ask(self.conversation, question, audience)
        self.transcript.append(turn.answer or "(waits for approval)")
        return turn

    async def ask_in_vain(self, question: str) -> None:
        try:
            await self.ask(question)
        except AgentError as error:
            self.transcript.append(f"(fails, as it is meant to) {error}")

    def use_script(self) -> ScriptedModel:
        """A real model cannot be made to misbehave on cue."""
        self.agent.model = model = ScriptedModel()
        return model


async def report(stage: Stage) -> None:
    await stage.ask("Why did sales fall in the east? Write a report")


async def tool_retry(stage: Stage) -> None:
    with transaction(stage.agent.shop.path) as nightly_import:
        nightly_import.execute("begin exclusive")

        class UnlockAfterFailure(Audience):
            async def on_message(self, message: Message) -> None:
                if message["role"] == "tool" and "locked" in message["content"]:
                    nightly_import.commit()

        await stage.ask("How were sales in the west?", UnlockAfterFailure())


async def stall(stage: Stage) -> None:
    model = stage.use_script()
    model.patience, model.stalls = 0.8, 1
    await stage.ask("How long does delivery take?")
    model.stalls = 1 + MAX_ATTEMPTS
    await stage.ask_in_vain("Can I return a damaged tent?")


async def duplicate_schedules(stage: Stage) -> None:
    agent, reminders = stage.agent, []

    async def count_low_stock() -> None:
        rows = await agent.shop.read("select id from products where stock < 10")
        agent.set_state(low_stock=len(rows))

    async def remind_of_basket() -> None:
        reminders.append("Your basket is waiting.")
        agent.set_state(reminders_sent=len(reminders))

    stock_check = schedule(agent.observability, count_low_stock, paced(1), repeat=True)
    try:
        # The bug: each change to the basket sets a reminder, and none cancels the one before.
        timers = [schedule(agent.observability, remind_of_basket, paced(8)) for _ in range(12)]
        await asyncio.gather(*timers)
    finally:
        stock_check.cancel()
        await asyncio.wait([stock_check])
    stage.transcript.append(f"One customer was sent {len(reminders)} reminders.")


async def _load_aiohttp() -> None:
    """That takes half a second, for which the other scenarios should not wait."""
    await asyncio.to_thread(import_module, "aiohttp.web")


async def mcp_failure(stage: Stage) -> None:
    await _load_aiohttp()
    from agents_devtools_demo.tools.mcp import connect_mcp

    with socket.socket() as reserved:  # bound but not listening, so the port is ours and closed
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/mcp"
        if not await connect_mcp(url, stage.agent.observability):
            stage.transcript.append("(the MCP server is down; the agent carries on without it)")
    await stage.ask("Recommend a tent for rain")


async def connections(stage: Stage) -> None:
    await _load_aiohttp()
    import aiohttp

    from agents_devtools_demo.serving.server import serving

    question = "推荐一个露营用的水壶"
    async with serving(stage.agent) as url, aiohttp.ClientSession() as session:
        async with session.ws_connect(f"{url}/ws") as polite:
            await polite.send_json({"type": "ask", "text": question})
            await polite.receive_json()
            await pause(0.5)
            await polite.send_json({"type": "retry"})  # cancels the run, and carries on in another
            answer = await _answer_from(polite.receive_json)
            stage.transcript += [f"> {question}", answer]
        async with aiohttp.ClientSession() as in_a_tunnel:  # ends with no closing handshake
            dropped = await in_a_tunnel.ws_connect(f"{url}/ws")
            await pause(1)
        await dropped.close()
        for _ in range(12):
            async with session.ws_connect(f"{url}/ws"):
                await pause(0.15)
            await pause(0.1)


async def _answer_from(next_event: Callable[[], Awaitable[Any]]) -> str:
    while True:
        match await next_event():
            case {"type": "RUN_FINISHED", "result": str(answer)}:
                return answer
            case {"type": "RUN_FINISHED", "outcome": {"type": "interrupt"}}:
                return "(waits for approval)"
            case {"type": "RUN_ERROR", "message": message}:
                raise AgentError(message)


async def approval(stage: Stage) -> None:
    turn = await stage.ask("My stove arrived damaged. Please refund order 1042")
    while turn.answer is None:
        await pause(3)
        turn = await stage.agent.resume(stage.conversation, approved=True)
        stage.transcript += ["(the scenario approves)", turn.answer or "(waits again)"]


async def citation(stage: Stage) -> None:
    stage.use_script()
    await stage.ask("What is a good gift for a hiker?")


async def loop(stage: Stage) -> None:
    stage.use_script()
    await stage.ask_in_vain("Tell me when order 1043 has shipped")


async def hang(stage: Stage) -> None:
    stage.use_script()
    stage.agent.toolbox.tools["reserve"] = Tool(Reserve, Reservations().reserve, timeout=paced(15))
    await stage.ask("Please reserve a tent for me")


async def cache(stage: Stage) -> None:
    stage.use_script().cache = []
    prices = "\n".join(
        f"{amount} × {product['name']}: ${amount * product['price']}"
        for product in await stage.agent.shop.read("select name, price from products")
        for amount in range(1, 101)
    )
    for region in ("north", "south", "west"):
        # The bug: the time stands first, so the cache is of no use for all that follows it.
        now = datetime.now().astimezone().isoformat()
        stage.agent.instructions = f"It is {now}.\n{INSTRUCTIONS}\n\nPrice list:\n{prices}"
        await stage.ask(f"How were sales in the {region}?")


async def crash(stage: Stage) -> None:
    queue = TaskQueue(stage.agent, stage.folder)
    regions = ("north", "south", "east", "west")
    task_id = queue.add("Sales digest", [f"How were sales in the {one}?" for one in regions])
    await _run_worker(stage, "--die")
    stage.transcript.append(f"(killed after {len(queue.get(task_id).answers)} answers; restarted)")
    await _run_worker(stage)
    stage.transcript += queue.get(task_id).answers
    if not queue.move(task_id, "archived"):
        raise AgentError("The second worker did not finish the task.")


async def _run_worker(stage: Stage, *flags: str) -> None:
    worker = ("agents_devtools_demo.tour.worker", stage.agent.name, str(stage.folder))
    _, printed = await run_python(*worker, *flags)
    stage.transcript += printed.splitlines()


async def replay(stage: Stage) -> None:
    await _load_aiohttp()
    from agents_devtools_demo.tour.replaying import record_and_replay

    stage.transcript += await record_and_replay(stage.folder)


async def paused(stage: Stage) -> None:
    await _load_aiohttp()
    from agents_devtools_demo.tour.replaying import record_and_pause

    stage.transcript += await record_and_pause(stage.folder, stage.may_wait)


SCENARIOS: dict[str, Callable[[Stage], Awaitable[None]]] = {
    play.__name__.replace("_", "-"): play
    for play in (
        report, tool_retry, stall, duplicate_schedules, mcp_failure, connections, approval,
        citation, loop, hang, cache, replay, crash,
    )
} | {"breakpoint": paused}  # fmt: skip
