"""A model call, and the index in which the latest ones are found. The oldest are forgotten."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, Literal, NamedTuple, Self, TypeVar

from msgspec import Struct

from agents_devtools_collector.conversation.history import EMPTY, History
from agents_devtools_collector.conversation.messages import Message
from agents_devtools_protocol import limits

Relation = Literal["continues", "retries", "compacts", "side call"]

_CALL_BYTES = 2_500
_MOST_CANDIDATES = 64


class Source(NamedTuple):
    agent: str | None
    name: str | None
    sender: str | None


class Call(Struct, eq=False, kw_only=True):
    id: str
    source: Source
    started: float  # epoch milliseconds
    ended: float | None = None
    has_failed: bool = False

    system: History = EMPTY
    history: History | None = None  # None if its request is not known
    toolset: int = 0  # a digest of the names of its tools, or 0 if it has none
    model: str | None = None
    reply: Message | None = None

    stored_id: str = ""  # a response or conversation that the provider adds to the request
    stored_as: tuple[str, ...] = ()  # the ids under which the provider keeps this call
    conversation_id: str | None = None  # if its sender gave one
    scope: str | None = None  # the conversation or run that it is known to be in
    lineage: tuple[str, ...] | None = None  # the latest calls of its thread or task, if known

    # The linker sets these.
    previous: "Self | None" = None
    relation: Relation | None = None
    followers: "list[Self]" = []
    keys: list[Hashable] = []
    size: int = _CALL_BYTES


C = TypeVar("C", bound=Call)


class CallIndex(Generic[C]):
    def __init__(self) -> None:
        self.by_id: OrderedDict[str, C] = OrderedDict()
        self.by_key: dict[Hashable, list[C]] = {}
        self._bytes = 0

    def add(self, call: C) -> None:
        if earlier := self.by_id.get(call.id):  # a newer state of the same call
            self._forget(earlier)
            call.followers = earlier.followers
            for follower in call.followers:
                follower.previous = call
        self.by_id[call.id] = call
        self._bytes += call.size

    def grow(self, call: C, size: int) -> None:
        call.size += size
        self._bytes += size

    def file(self, call: C, *keys: Hashable) -> None:
        for key in keys:
            if key not in call.keys:
                call.keys.append(key)
                self.by_key.setdefault(key, []).append(call)

    def find(self, *keys: Hashable) -> list[C]:
        return [call for key in keys for call in self.by_key.get(key, ())[-_MOST_CANDIDATES:]]

    def lineage_after(self, follows: str | None) -> tuple[str, ...] | None:
        if not follows:
            return None if follows is None else ()
        earlier = self.by_id.get(follows)
        return follows, *((earlier and earlier.lineage) or ())[:7]

    def among(self, ids: tuple[str, ...] | None) -> list[C]:
        return [self.by_id[one] for one in ids or () if one in self.by_id]

    def demote(self, call: C) -> None:
        """`find` gives only the latest calls of a key, so one that is continued makes room."""
        for key in call.keys:
            alike = self.by_key[key]
            if len(alike) > _MOST_CANDIDATES and call in alike[-_MOST_CANDIDATES:]:
                del alike[alike.index(call, -_MOST_CANDIDATES)]
                alike.insert(0, call)

    def evict(self) -> Iterator[C]:
        while self._bytes > limits.INFERENCE_BYTES:
            self._forget(oldest := next(iter(self.by_id.values())))
            yield oldest

    def _forget(self, call: C) -> None:
        del self.by_id[call.id]
        self._bytes -= call.size
        for key in call.keys:
            self.by_key[key].remove(call)
            if not self.by_key[key]:
                del self.by_key[key]
        # Or the latest call of a conversation would keep all the others in memory.
        if call.previous and call in call.previous.followers:
            call.previous.followers.remove(call)
        call.previous, call.keys = None, []
