"""What a transcript is read into. `at` is epoch milliseconds, and messages are in our one shape."""

from typing import Literal, Protocol

from msgspec import Struct

from agents_devtools_protocol.values import Object

# What a source may leave out. The page and `reports/findings.py` have the words for each.
Lack = Literal["system", "tools", "side_calls", "call_starts", "times", "usage", "sub_agents"]


class Input(Struct):
    """Messages for the model. With a `run_id` they are a prompt, and begin that run."""

    at: float
    messages: list[Object]
    run_id: str | None = None
    may_be_local: bool = False  # a command that no model has to answer
    after: str | None = None  # two prompts after the same line are two branches


class Reply(Struct):
    """A model call. Its `id` is the same in every copy of it, as in a session that was forked."""

    at: float
    id: str
    fields: Object = {}  # of `span:end`
    began: float | None = None
    asked_at: dict[str, float] = {}  # by a tool call's id, where that is before the reply's end
    failures: list[tuple[float, str]] = []  # of earlier attempts


class Result(Struct):
    at: float
    message: Object
    ending: Object = {}  # its `status` and `error`, where the log says more than the text
    thread_id: str | None = None  # of the sub-agent that the tool started


class Ending(Struct):
    at: float
    status: str
    error: str | None = None


class Instructions(Struct):
    at: float
    system: list[Object]
    tools: list[Object] | None = None
    forces_a_tool: bool = False  # as for structured output


class Compaction(Struct):
    """From now on the history is these messages."""

    at: float
    messages: list[Object] = []


Step = Input | Reply | Result | Ending | Instructions | Compaction


class Thread(Struct):
    """One agent's side of a session."""

    id: str
    conversation_id: str
    agent: str
    instance: str
    lacks: list[Lack]
    title: str | None = None
    steps: list[Step] = []


class LogReader(Protocol):
    """One for each file that is read."""

    def add(self, line: Object) -> None:
        """Raises BadEntry."""

    def threads(self) -> list[Thread]:
        """Called at the end. A sub-agent's comes after the one that started it."""
