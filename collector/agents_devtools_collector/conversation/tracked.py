"""What the builder of runs remembers of calls, runs and tools."""

import re

from msgspec import Struct, field

from agents_devtools_collector.conversation.calls import TAP, Call, Source
from agents_devtools_collector.conversation.messages import ToolCall
from agents_devtools_protocol.values import Object, parsed

MALFORMED = "The arguments are not valid JSON"

_ENDS_A_RUN = re.compile(
    r"(?i)(?<![a-z])(submit|final|finish|complete|done|exit|stop|terminate|answer|respond|reply)"
).search
# The names under which a model gives its answer as a request for a tool.
IS_AN_ANSWER = re.compile(
    r"(?i)final_?(answer|result|output|response)|finish|answer|json"
).fullmatch


class Observed(Struct, eq=False):
    """A span that may be the running of a tool that a model asked for."""

    span_id: str
    run_id: str
    source: Source
    kind: str
    name: str
    started: float
    follows: str | None
    is_outermost: bool
    call_id: str = ""
    arguments: bytes | None = None
    has_result: bool = False
    is_claimed: bool = False


class ToolRequest(Struct, eq=False):
    span_id: str
    id: str
    name: str
    arguments: str
    place: Object | None = None  # the run and parent of its span, while that is shown
    answered_at: float | None = None
    is_provisional: bool = False  # a call that arrives later may tell more of its answer
    observed: Observed | None = None
    is_on_stack: bool = False


class Run(Struct, eq=False):
    """An inferred run gets its root span only once it is more than one call."""

    id: str
    source: Source
    started: float
    first_call: str = ""  # the run id that this call came with
    root: Object | None = None  # the fields of its root span, once it has one
    written_at: float = 0  # the time of the latest event of that span
    has_ended: bool = False
    last: "TrackedCall | None" = None
    waits_for: "TrackedCall | None" = None  # the call whose tools have not been answered
    shows_tools: bool = False  # whether those tools are shown as running
    has_run_tools: bool = False
    answered: tuple[str, ...] = ()  # the tools whose results it has sent to the model
    remote_parent: str | None = None  # another process's span, which stands in for a root


class TrackedCall(Call, kw_only=True, eq=False):
    own_run_id: str  # the one that it came with
    parent_id: str | None  # the innermost span above it that is still open
    has_remote_parent: bool
    is_of_node: bool = False  # so a tool may have run although none was seen
    conversation: str | None = None  # the id that it is shown with
    is_forced: bool = False  # the request chose the tool, as it does for structured output
    run: Run | None = None  # only if no span encloses it
    remote_run: Run | None = None  # beneath another process's span, only to wait for its tools
    ending: Object | None = None  # how a run ends whose last call this is, unless it went well
    asked: tuple[ToolCall, ...] = ()
    offered: frozenset[str] = frozenset()  # the tools that it may ask for, if all are known
    requests: list[ToolRequest] = field(default_factory=list)
    inherited: list[ToolRequest] = field(default_factory=list)  # of a reply that it finishes
    is_left: bool = False  # its thread or task has ended, though another may run its tools
    running: tuple[str, ...] = ()  # the tools that the client is watching now
    printed: tuple[str, ...] | None = None  # marks of the output, if its text was run as a command
    command: str = ""  # the start of the last such command
    is_report: bool = False  # its new messages only tell how such a command went
    acted_at: float | None = None  # when the client last saw one of its tools end
    failure: Object | None = None  # that tool's error, until the model is told of it
    results: dict[int, bytes] | None = None  # by their digests, for a call that may arrive late
    moved: list[str] = field(default_factory=list)  # the runs that became part of its own

    @property
    def run_id(self) -> str:
        return self.run.id if self.run else self.own_run_id

    @property
    def waiting_run(self) -> Run | None:
        """The run that waits for its tools."""
        run = self.run or self.remote_run
        return run if run and run.waits_for is self else None

    @property
    def expects_results(self) -> bool:
        """Whether its run waits for tools. A sender without lineage never reports a run's end."""
        is_awaited = bool(self.requests) and self.lineage is not None and not self.is_forced
        return is_awaited or bool(self.running) or self.acted_at is not None

    def stops_short(self, answered: tuple[str, ...]) -> bool:
        """Whether it asks for tools that its run has used before, and not for one to end it. In
        Node, nothing shows what became of an unseen tool, whether it was used before or not."""
        if self.is_of_node and not self.is_forced:
            unseen = (one.name for one in self.requests if one.observed is None)
            if any(not IS_AN_ANSWER(name) for name in unseen):
                return True
        asked = [(one.name, one.arguments) for one in self.requests]
        asked += [("command", self.command)] if self.printed is not None else []
        return bool(asked) and all(
            name in answered and not _ENDS_A_RUN(f"{name} {arguments[:60]}")
            for name, arguments in asked
        )

    def fault_of(self, request: ToolRequest) -> str | None:
        """Why no program can carry out this request of its reply, if none can."""
        if self.offered and request.name not in self.offered:
            return f"The model asked for {request.name!r}, which is not among its tools"
        is_broken = request.arguments[:1] == "{" and isinstance(parsed(request.arguments), str)
        return MALFORMED if is_broken else None

    @property
    def is_tapped(self) -> bool:
        return self.source.agent == TAP and self.lineage is None

    @property
    def is_unanswered(self) -> bool:
        """Its reply asked for a tool, and neither the tap nor OTLP can see what came of it."""
        is_open = any(one.observed is None for one in self.requests) and not self.is_forced
        return is_open and (self.is_tapped or (self.lineage is None and self.source.sender is None))
