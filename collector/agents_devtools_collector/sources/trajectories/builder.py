"""Collect the steps of a trajectory, which itself says what each tool gave and how it all ended."""

from math import isfinite

from msgspec import ValidationError, convert

from agents_devtools_collector.conversation.messages import ToolCall
from agents_devtools_collector.conversation.spans import outcome_of
from agents_devtools_collector.conversation.tracked import ToolRequest
from agents_devtools_collector.sources.transcripts.steps import (
    Compaction,
    Delegation,
    Ending,
    Input,
    Lack,
    Reply,
    Thread,
    ToolUse,
)
from agents_devtools_protocol import NO_TIME
from agents_devtools_protocol.values import Object, as_text, known


def number(value: object) -> float | None:
    """Read a finite number, even from text, as a file converted through a table may have it."""
    try:
        found = convert(value, int | float, strict=False)
    except ValidationError:
        return None
    return found if isfinite(found) else None


def command(line: object) -> ToolCall:
    """A command that a reply wrote as text, named as the hook names it."""
    return ToolCall("", "command", as_text({"command": as_text(line).strip()}))


class Builder:
    def __init__(self, own: str, agent: str, instance: str, lacks: list[Lack]) -> None:
        self.thread = Thread(own, own, agent, instance, lacks)
        self.now: float | None = None  # the reader sets it, if the trajectory has times
        self.history: list[Object] = []
        self.runs = 0  # that have ended
        self._own = own

    def add_input(self, *messages: Object, is_prompt: bool = False) -> None:
        self.history += messages
        self.thread.steps.append(Input(self._at, [*messages], self._id if is_prompt else None))

    def replace_history(self, messages: list[Object]) -> None:
        self.history = [*messages]
        self.thread.steps.append(Compaction(self._at, messages))

    def call(self, fields: Object, began: float | None = None) -> None:
        """A model call, with the fields of its `span:end`."""
        self.history += filter(None, [fields.get("output")])
        reply = Reply(self._at, self._id, known(fields), began or self._at, awaits_tools=False)
        self.thread.steps.append(reply)

    def tool(
        self, call: ToolCall, result: Object | None, ending: Object, began: float | None = None
    ) -> str:
        """`ending` overrides what the `result` seems to say. Returns the span's id."""
        request = ToolRequest(self._id, call.id, call.name, call.arguments)
        outcome = {"status": "unknown"} if result is None else outcome_of(request, result)
        if "status" in ending:
            outcome = {"output": outcome.get("output")}
        self.thread.steps.append(ToolUse(self._at, request, outcome | ending, began))
        return request.span_id

    def delegate(self, thread_id: str, span_id: str | None) -> None:
        self.thread.steps.append(Delegation(self._at, thread_id, span_id))

    def end(self, status: str, error: str | None = None, fields: Object | None = None) -> None:
        self.runs += 1
        self.thread.steps.append(Ending(self._at, status, error, fields=known(fields or {})))

    @property
    def _id(self) -> str:
        return f"{self._own}-{len(self.thread.steps)}"

    @property
    def _at(self) -> float:
        return self.now or NO_TIME + len(self.thread.steps)
