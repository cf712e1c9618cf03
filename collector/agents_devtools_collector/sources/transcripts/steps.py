"""What a transcript is read into. `at` is epoch milliseconds, and messages are in our one shape."""

from hashlib import sha256
from typing import Literal, Protocol

from msgspec import Struct, json

from agents_devtools_collector.conversation.tracked import ToolRequest
from agents_devtools_protocol.values import Object

# What a source may leave out. The page and `reports/findings.py` have the words for each.
Lack = Literal[
    "system", "tools", "side_calls", "call_starts", "times", "usage", "sub_agents", "inherited",
    "durations", "call_usage",
]  # fmt: skip
# The ending of a tool that its source says went well, whatever its output seems to say.
SUCCEEDED: Object = {"status": "ok", "attributes": {"is_error": False}}


def id_of(content: object) -> str:
    """A source's own ids may be missing, or the same in every file of a benchmark."""
    return sha256(json.encode(content)).hexdigest()[:16]


class Input(Struct):
    """Messages for the model. With a `run_id` they are a prompt, and begin that run."""

    at: float
    messages: list[Object]
    run_id: str | None = None
    may_be_local: bool = False  # a command that no model has to answer
    after: str | None = None  # a second input after the same point undoes all since the first
    title: str | None = None  # of its run, where that is not its text
    is_notice: bool = False  # nobody typed it: it ends no run, and begins one only if answered


class Reply(Struct):
    """A model call. Its `id` is the same in every copy of it, as in a session that was forked."""

    at: float
    id: str
    fields: Object = {}  # of `span:end`
    began: float | None = None
    is_copy: bool = False  # a fork took it over, so it is only history
    originals: list[str] = []  # it is also a copy if a call with one of these ids was read
    tasks: dict[str, str] = {}  # by a tool call's id, the prompt that it gives to a sub-agent
    asked_at: dict[str, float] = {}  # by a tool call's id, where that is before the reply's end
    failures: list[tuple[float, str]] = []  # of earlier attempts
    awaits_tools: bool = True  # false if each of its tools comes as a `ToolUse`


class Result(Struct):
    at: float
    message: Object
    ending: Object = {}  # its `status` and `error`, where the log says more than the text
    thread_id: str | None = None  # or an alias, of the sub-agent that the tool gave work to


class Ending(Struct):
    at: float
    status: str
    error: str | None = None
    is_copy: bool = False
    fields: Object = {}  # of the run's `span:end`, such as totals


class Instructions(Struct):
    at: float
    system: list[Object]
    tools: list[Object] | None = None
    forces_a_tool: bool = False  # as for structured output


class Compaction(Struct):
    """From now on the history is these messages."""

    at: float
    messages: list[Object] = []


class ToolUse(Struct):
    """A tool from its start to its end, where the source pairs the two itself."""

    at: float
    request: ToolRequest
    ending: Object
    began: float | None = None


class Delegation(Struct):
    """A sub-agent's thread goes beneath this span, or else beneath the run."""

    at: float
    thread_id: str
    span_id: str | None


Step = Input | Reply | Result | Ending | Instructions | Compaction | ToolUse | Delegation


class Thread(Struct):
    """One agent's side of a session."""

    id: str
    conversation_id: str
    agent: str
    instance: str
    lacks: list[Lack]
    title: str | None = None
    steps: list[Step] = []
    parent_id: str | None = None  # of a sub-agent
    aliases: list[str] = []  # by which a tool's result may name it
    forked_from: str | None = None


class LogReader(Protocol):
    """One for each file that is read."""

    def add(self, line: Object) -> None:
        """Raises BadEntry."""

    def threads(self) -> list[Thread]:
        """Called at the end. A sub-agent's comes after the one that started it."""
