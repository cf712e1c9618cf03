"""What the agent knows while it works on one question."""

import json
import re
from typing import Any, NamedTuple

from msgspec import Struct

from agents_devtools_demo.retrieval import Passage

# Both have the shape of OpenAI's Chat Completions, which is also what the page expects.
Message = dict[str, Any]
ToolCall = dict[str, Any]

CITATION = re.compile(r"\[([\w-]+#\d+)\]")
NOTE_PREFIX = "[runtime] "


class AgentError(Exception):
    """A run cannot go on, for a reason that its user should read."""


class Conversation(NamedTuple):
    user: str
    thread: str

    @property
    def id(self) -> str:
        return f"{self.user}:{self.thread}"


class Turn(Struct):
    """Saved after every step, so that a pause, a cancel or a crash loses at most that step."""

    conversation: Conversation
    question: str
    context: list[Message]  # the system prompt and earlier turns
    messages: list[Message]
    plan: str | None = None
    todos: dict[str, bool] = {}
    evidence: dict[str, Passage] = {}
    pending_calls: list[ToolCall] = []
    tool_succeeded: dict[str, bool] = {}  # by each tool's latest call
    problem: str | None = None  # what to reflect on next
    was_revised: bool = False
    answer: str | None = None

    def observe(self, result: object) -> Message:
        """Answer the first pending call."""
        call = self.pending_calls.pop(0)
        content = json.dumps(result, ensure_ascii=False, default=repr)
        self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
        return self.messages[-1]


class Audience:
    """Whoever follows a run as it happens. This one looks away."""

    async def on_text(self, piece: str) -> None:
        """The model has written more."""

    async def on_restart(self) -> None:
        """The model starts over: its stream broke off, or its draft was sent back."""

    async def on_message(self, message: Message) -> None:
        """The model has finished a message, or a tool has answered."""


NOBODY = Audience()


def note(text: str) -> Message:
    """The runtime's word to the model. Many servers refuse a second system message."""
    return {"role": "user", "content": NOTE_PREFIX + text}
