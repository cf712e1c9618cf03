"""The loop: plan, act, observe, reflect, evaluate, answer.

Every line that mentions `observability` or a span only describes the work. The agent does the same
with them removed, or with no collector running.
"""

import asyncio
from collections import defaultdict
from pathlib import Path

from msgspec import to_builtins

from agents_devtools import Span, devtools
from agents_devtools_demo.evaluation import evaluate
from agents_devtools_demo.memory import Memory
from agents_devtools_demo.models.calling import Model, ask_model
from agents_devtools_demo.retrieval import Library
from agents_devtools_demo.tools.shop import Shop
from agents_devtools_demo.tools.shop_tools import shop_tools
from agents_devtools_demo.tools.toolbox import Toolbox
from agents_devtools_demo.turn import (
    CITATION,
    NOBODY,
    AgentError,
    Audience,
    Conversation,
    Turn,
    note,
)

MAX_STEPS = 8
INSTRUCTIONS = (
    "You are the assistant of an outdoor shop. Take every figure from a tool. Search the shop's "
    "documents before you explain or recommend, and cite passages by id, as [returns#1]. Keep a "
    "to-do list for long jobs. Answer in the user's language."
)


class ShopAssistant:
    # Events are filed under the class's name and `self.name`, such as ShopAssistant/report.
    observability = devtools(capture_state=True)

    def __init__(self, name: str, model: Model, folder: Path) -> None:
        self.name = name
        self.model = model
        self.instructions = INSTRUCTIONS
        self.state: dict[str, object] = {}
        self.shop = Shop(folder / "shop.sqlite")
        self.memory = Memory(folder / "memory.sqlite", self.observability)
        tools = shop_tools(self.shop, Library(self.observability), self.memory)
        self.toolbox = Toolbox(tools, self.observability)
        self._one_run_at_a_time: dict[Conversation, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def ask(
        self, conversation: Conversation, question: str, audience: Audience = NOBODY
    ) -> Turn:
        """Work until there is an answer, or a call that needs approval. Raises AgentError."""
        async with self._one_run_at_a_time[conversation], self._run(conversation, question) as run:
            context = self.memory.recall(conversation, self.instructions)
            turn = Turn(conversation, question, context, [{"role": "user", "content": question}])
            return await self._work(turn, run, audience, approved=None)

    async def resume(
        self, conversation: Conversation, audience: Audience = NOBODY, approved: bool | None = None
    ) -> Turn:
        """Carry on with a turn that waits, failed or was cancelled. Finished steps stay done."""
        prompt = {True: "Approved", False: "Declined", None: "Carry on"}[approved]
        async with self._one_run_at_a_time[conversation]:
            turn = self.memory.unfinished(conversation)
            if turn is None:
                raise AgentError("There is nothing to carry on with.")
            with self._run(conversation, f"{prompt}: {turn.question}") as run:
                if turn.evidence:  # so that this run, too, shows what its citations rest on
                    with self.observability.span("restore", "retrieval", turn.question) as span:
                        span.set(output=to_builtins(list(turn.evidence.values())))
                return await self._work(turn, run, audience, approved)

    def set_state(self, **changes: object) -> None:
        self.state |= changes
        self.observability.emit("state:update")

    def _run(self, conversation: Conversation, prompt: str) -> Span:
        return self.observability.span("answer", "agent", prompt, conversation_id=conversation.id)

    async def _work(self, turn: Turn, run: Span, audience: Audience, approved: bool | None) -> Turn:
        steps = 0
        while turn.answer is None:
            self.memory.checkpoint(turn)
            if turn.plan is None:
                turn.plan = await self._plan(turn)
            elif turn.pending_calls:
                observation = await self.toolbox.answer_next_call(turn, approved)
                if observation is None:
                    run.set(status="waiting")
                    return turn
                self.memory.checkpoint(turn)  # before anything else can be interrupted
                await audience.on_message(observation)
            elif turn.problem:
                await self._reflect(turn)
            elif steps < MAX_STEPS:
                steps += 1
                await self._decide(turn, audience)
            else:
                raise AgentError(f"No answer after {MAX_STEPS} steps.")
            approved = None  # a person's word covers only the call that was waiting
        self.memory.finish(turn)
        self.set_state(last_question=turn.question, todos_done=sum(turn.todos.values()))
        run.set(output=turn.answer, citations=CITATION.findall(turn.answer))
        return turn

    async def _plan(self, turn: Turn) -> str:
        with self.observability.span("plan", "plan", turn.question) as span:
            plan = await self._think(turn, "First give your plan, in one or two sentences.")
            span.set(output=plan)
        return plan

    async def _reflect(self, turn: Turn) -> None:
        with self.observability.span("reflect", "reflection", turn.problem) as span:
            request = f"{turn.problem} Say in one sentence what you will do about it."
            span.set(output=await self._think(turn, request))
        turn.problem = None

    async def _think(self, turn: Turn, request: str) -> str:
        """Ask for a summary of the model's reasoning, which is not meant for the user."""
        messages = [*turn.context, *turn.messages, note(request)]
        reply = await ask_model(self.model, messages, [], self.observability, NOBODY)
        thought: str = reply["content"]
        turn.messages += [note(request), {"role": "assistant", "content": thought}, note("Go on.")]
        return thought

    async def _decide(self, turn: Turn, audience: Audience) -> None:
        """Let the model call tools or draft an answer. A poor draft is sent back once."""
        messages = [*turn.context, *turn.messages]
        tools = self.toolbox.schemas
        reply = await ask_model(self.model, messages, tools, self.observability, audience)
        turn.messages.append(reply)
        turn.pending_calls = list(reply.get("tool_calls", []))
        await audience.on_message(reply)
        if turn.pending_calls:
            return
        with self.observability.span("evaluate", "evaluation", reply["content"]) as span:
            verdict = evaluate(turn, reply["content"])
            span.set(output=verdict._asdict())
        if verdict.feedback and not turn.was_revised:
            turn.problem, turn.was_revised = verdict.feedback, True
            await audience.on_restart()
        else:
            turn.answer = reply["content"]
