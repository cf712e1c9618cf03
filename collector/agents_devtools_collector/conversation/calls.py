"""A model call, and the index in which the latest ones are found. The oldest are forgotten."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from itertools import filterfalse
from typing import Generic, Literal, Self, TypeVar

from msgspec import Struct

from agents_devtools_collector.conversation.history import EMPTY, History
from agents_devtools_collector.conversation.messages import Message
from agents_devtools_protocol import limits
from agents_devtools_protocol.wire.history import Held

Relation = Literal["continues", "resumes", "retries", "compacts", "side call"]

CLOCK_SKEW = 1_000  # milliseconds
LAUNCH_DIGITS = 8  # under `run`, the id of each sender begins with that of its launch
TAP = "tap"  # the agent of the calls that pass through a tap

_CALL_BYTES = 2_700
_MOST_CANDIDATES = 64
_EVICTED_PART = 16  # a sixteenth of the limit is freed at once
_NOTHING = Held()


class Source(Struct, frozen=True, gc=False):
    agent: str | None
    name: str | None
    sender: str | None

    @property
    def launch(self) -> str:
        return (self.sender or "")[:LAUNCH_DIGITS]


class Call(Struct, eq=False, kw_only=True):
    id: str
    source: Source
    started: float  # epoch milliseconds
    ended: float | None = None
    has_failed: bool = False

    system: History = EMPTY
    history: History = EMPTY  # also empty if its request is not known
    toolset: int = 0  # a digest of the names of its tools, or 0 if it has none
    model: str | None = None
    reply: Message | None = None

    held: Held = _NOTHING
    response_id: str = ""
    conversation_id: str | None = None  # if its sender gave one
    scope: str | None = None  # the conversation or run that it is known to be in
    lineage: tuple[str, ...] | None = None  # the latest calls of its thread or task, if known

    # The linker sets these.
    relation: Relation | None = None
    previous: "Self | None" = None
    origin: "Self | None" = None  # the previous call, not counting attempts that failed
    followers: "list[Self]" = []
    keys: list[Hashable] = []
    size: int = _CALL_BYTES

    @property
    def is_in_mid_task(self) -> bool:
        return self.has_failed or bool(self.reply and self.reply.tools)

    def may_follow(self, earlier: "Call", trusts_clock: bool = True) -> bool:
        """Not if their sender put them in different conversations, or if they are out of time."""
        ids = earlier.conversation_id, self.conversation_id
        is_later = earlier.started > self.started + CLOCK_SKEW and earlier.source == self.source
        return not (
            earlier is self or (all(ids) and ids[0] != ids[1]) or (trusts_clock and is_later)
        )

    def has_task_of(self, other: "Call") -> bool:
        mine, theirs = self.history.first, other.history.first
        return mine is not None and theirs is not None and mine.loose == theirs.loose

    def is_taken_before(self, later: "Call") -> bool:
        """Whether another call had gone on from this one before `later` began."""
        return any(
            one is not later and one.started <= later.started and one.relation != "side call"
            for one in self.followers
        )


C = TypeVar("C", bound=Call)


class CallIndex(Generic[C]):
    def __init__(self) -> None:
        self.by_id: OrderedDict[str, C] = OrderedDict()
        self.by_key: dict[Hashable, list[C]] = {}
        self._bytes = 0

    def add(self, call: C) -> None:
        if earlier := self.by_id.get(call.id):  # a newer state of the same call
            self.forget(earlier)
            call.followers = earlier.followers
            for follower in call.followers:
                follower.previous = call
                follower.origin = call if follower.origin is earlier else follower.origin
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
        found: list[C] = []
        for key in keys:
            if alike := self.by_key.get(key):
                found += alike[-_MOST_CANDIDATES:]
        return found

    def lineage_after(self, follows: str | None) -> tuple[str, ...] | None:
        if not follows:
            return None if follows is None else ()
        earlier = self.by_id.get(follows)
        return follows, *((earlier and earlier.lineage) or ())[:7]

    def among(self, ids: tuple[str, ...] | None) -> list[C]:
        return [self.by_id[one] for one in ids if one in self.by_id] if ids else []

    def demote(self, call: C) -> None:
        """`find` gives only the latest calls of a key, so one that is continued makes room."""
        for key in call.keys:
            alike = self.by_key[key]
            if len(alike) > _MOST_CANDIDATES and call in alike[-_MOST_CANDIDATES:]:
                del alike[alike.index(call, -_MOST_CANDIDATES)]
                alike.insert(0, call)

    def evict(self) -> Iterator[C]:
        """Many go at a time, since that takes a pass over each key that they share with others."""
        if (excess := self._bytes - limits.INFERENCE_BYTES) <= 0:
            return
        oldest: dict[C, None] = {}
        shared = set()
        for call in self.by_id.values():
            oldest[call] = None
            for key in call.keys:
                if len(self.by_key[key]) == 1:
                    del self.by_key[key]
                else:
                    shared.add(key)
            call.keys.clear()
            if (excess := excess - call.size) <= -limits.INFERENCE_BYTES // _EVICTED_PART:
                break
        for key in shared:
            self.by_key[key] = list(filterfalse(oldest.__contains__, self.by_key[key]))
            if not self.by_key[key]:
                del self.by_key[key]
        for call in oldest:
            self.forget(call)
            yield call

    def forget(self, call: C) -> None:
        del self.by_id[call.id]
        self._bytes -= call.size
        for key in call.keys:
            self.by_key[key].remove(call)
            if not self.by_key[key]:
                del self.by_key[key]
        # Or the latest call of a conversation would keep all the others in memory.
        if call.previous and call in call.previous.followers:
            call.previous.followers.remove(call)
        call.previous, call.origin, call.keys = None, None, []
