"""The latest model calls, and what can be found by what. The oldest are forgotten."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec import Struct

from agents_devtools_collector.conversation.messages import Context, Said
from agents_devtools_protocol import limits
from agents_devtools_protocol.values import Object

_CALL_BYTES = 2_500
_MOST_CANDIDATES = 64


class Source(NamedTuple):
    agent: str | None
    name: str | None
    sender: str | None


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
    ids: Object | None = None  # of the span that we made for it, while that is shown
    answered_at: float | None = None
    observed: Observed | None = None
    is_on_stack: bool = False


class Run(Struct, eq=False):
    """Of calls that no span encloses. It gets a root span once it is more than one call."""

    id: str
    source: Source
    started: float
    first_call: str  # the run id that it came with
    has_root: bool = False
    ended: float | None = None
    waits_for: "Call | None" = None  # whose tools have not been answered
    shows_tools: bool = False  # those, as running
    has_run_tools: bool = False
    remote_parent: str | None = None  # another process's span, which stands in for a root


class Call(Struct, eq=False):
    span_id: str
    own_run_id: str  # as it came
    parent_id: str | None  # the innermost span above it that is still open
    source: Source
    started: float
    conversation_id: str | None
    has_own_conversation: bool
    has_remote_parent: bool
    context: Context | None = None
    prior: int | None = None  # the digest of the model's last message in its request
    # The latest calls of its thread or task. None if its sender does not say.
    lineage: tuple[str, ...] | None = None
    offered: int | None = None  # a digest of its tools' names
    is_forced: bool = False  # the request chose the tool, as it does for structured output
    server_conversation: str = ""
    run: Run | None = None
    remote_run: Run | None = None  # beneath another process's span, only to wait for its tools
    api: str = ""
    ended: float | None = None
    has_failed: bool = False  # and no retry of its SDK's has mended it
    said: Said | None = None
    requests: list[ToolRequest] = []
    is_continued: bool = False
    keys: list[Hashable] = []
    moved: list[str] = []  # the runs that became part of its own
    size: int = _CALL_BYTES

    @property
    def run_id(self) -> str:
        return self.run.id if self.run else self.own_run_id

    @property
    def waiting_run(self) -> Run | None:
        """The run that waits for its tools."""
        run = self.run or self.remote_run
        return run if run and run.waits_for is self else None


class Calls:
    def __init__(self) -> None:
        self.by_id: OrderedDict[str, Call] = OrderedDict()
        self.by_key: dict[Hashable, list[Call]] = {}
        self._bytes = 0

    def add(self, call: Call) -> None:
        if earlier := self.by_id.get(call.span_id):
            self._forget(earlier)
        self.by_id[call.span_id] = call
        self._bytes += call.size

    def grow(self, call: Call, size: int) -> None:
        call.size += size
        self._bytes += size

    def file(self, call: Call, *keys: Hashable) -> None:
        for key in keys:
            if key not in call.keys:
                call.keys.append(key)
                self.by_key.setdefault(key, []).append(call)

    def find(self, *keys: Hashable) -> list[Call]:
        return [call for key in keys for call in self.by_key.get(key, ())[-_MOST_CANDIDATES:]]

    def lineage_after(self, follows: str | None) -> tuple[str, ...] | None:
        if not follows:
            return None if follows is None else ()
        earlier = self.by_id.get(follows)
        return follows, *((earlier and earlier.lineage) or ())[:7]

    def among(self, span_ids: tuple[str, ...] | None) -> list[Call]:
        return [self.by_id[one] for one in span_ids or () if one in self.by_id]

    def mark_continued(self, call: Call) -> None:
        """It makes way for the calls of other conversations that are just like it."""
        call.is_continued = True
        for key in call.keys:
            if (
                len(alike := self.by_key[key]) > _MOST_CANDIDATES
                and call in alike[-_MOST_CANDIDATES:]
            ):
                del alike[alike.index(call, -_MOST_CANDIDATES)]
                alike.insert(0, call)

    def evict(self) -> Iterator[Call]:
        while self._bytes > limits.INFERENCE_BYTES:
            self._forget(oldest := next(iter(self.by_id.values())))
            yield oldest

    def _forget(self, call: Call) -> None:
        del self.by_id[call.span_id]
        self._bytes -= call.size
        for key in call.keys:
            self.by_key[key].remove(call)
            if not self.by_key[key]:
                del self.by_key[key]
