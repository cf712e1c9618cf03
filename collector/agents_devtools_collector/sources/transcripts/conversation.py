"""A plain conversation: messages, or a request body, in a provider's format."""

from collections.abc import Callable, Hashable
from itertools import groupby

from msgspec import Raw, json

from agents_devtools_collector.conversation.calls import Call, Source
from agents_devtools_collector.conversation.compaction import is_summary
from agents_devtools_collector.conversation.history import InlineReader
from agents_devtools_collector.conversation.link import Link, Linker
from agents_devtools_collector.conversation.messages import Message
from agents_devtools_collector.conversation.payloads import forces_a_tool
from agents_devtools_collector.conversation.turns import begins_turn
from agents_devtools_collector.sources.transcripts.steps import (
    Compaction,
    Input,
    Instructions,
    Reply,
    Result,
    Thread,
    id_of,
)
from agents_devtools_collector.sources.whole_messages import read_whole
from agents_devtools_collector.store.entries import Fields, fields_of
from agents_devtools_protocol import NO_TIME
from agents_devtools_protocol.lenient_json import lenient, raw_items
from agents_devtools_protocol.values import Object, as_text, known
from agents_devtools_protocol.wire.history import HISTORY_NAMES
from agents_devtools_protocol.wire.tools import offered_in

_BESIDE_A_ROLE = ("content", "parts", "tool_calls")
# LangChain's messages, and the items of the Responses API.
_TYPES = (b'"human"', b'"ai"', b'"system"', b'"tool"')
_ITEM_ENDINGS = (b'_call"', b'_call_output"')


def is_message(fields: Fields) -> bool:
    if "role" in fields:
        return "payload" not in fields and any(key in fields for key in _BESIDE_A_ROLE)
    kind = bytes(fields.get("type", b""))
    return "timestamp" not in fields and (
        (kind in _TYPES and ("content" in fields or "data" in fields))
        or (kind.endswith(_ITEM_ENDINGS) and "call_id" in fields)
        or (kind == b'"reasoning"' and "summary" in fields)
        or (kind == b'"constructor"' and b"Message" in bytes(fields.get("id", b"")))
        or ("parts" in fields and len(fields) == 1)
    )


def is_request(fields: Fields) -> bool:
    if "payload" in fields or "event" in fields:
        return False
    for name in fields.keys() & HISTORY_NAMES:
        opener = bytes(memoryview(fields[name])[:1])
        if opener == b'"' and "model" in fields and "output" not in fields:
            return True
        for item in lenient(raw_items, fields[name])[:1] if opener == b"[" else ():
            if memoryview(item)[0] == ord("{") and is_message(fields_of(item, "a message")):
                return True
    return False


class _Snapshot(Call, kw_only=True, eq=False):
    """A list of messages, as the call that gave its last reply."""

    thread: Thread
    messages: list[Object]
    reported: dict[int, Object]  # by a reply's place, the fields of its `span:end`
    trailing: int  # how many of them follow that reply; -1 if it has none


class _Snapshots(Linker[_Snapshot]):
    """A list continues only the latest list of a conversation, and never an equal list."""

    latest: list[Object] | None = None

    def find(self, *keys: Hashable) -> list[_Snapshot]:
        return [
            one for one in super().find(*keys) if not one.followers and one.messages != self.latest
        ]


class Conversations:
    """Joins lists of messages into threads. A log repeats a conversation with each further step."""

    def __init__(self, name: str, as_trajectory: Callable[[Object, str], list[Thread]]) -> None:
        self._name, self._as_trajectory = name, as_trajectory
        self._reader = InlineReader()
        self._linker = _Snapshots()
        self._messages: list[Object] = []
        self._open: dict[str, Thread] = {}
        self._complete: list[Thread] = []
        self._count = 0
        # The first message and the replies of each thread in one object, by the thread's id.
        self._in_object: dict[str, list[int]] = {}
        self._in_other_members: list[list[int]] = []

    def add(self, line: Object) -> None:
        self._messages.append(line)

    def add_request(self, request: Object) -> None:
        self.end_list()
        if threads := self._as_trajectory(request, self._name):
            self._count += 1
            self._complete += threads
            return
        messages, reported = read_whole(request)
        items = [json.encode(one) for one in messages]
        read = [self._reader.messages(item)[0] for item in items]
        if not self._is_repeated(read):
            self._add(request, messages, reported, items, read)

    def end_list(self) -> None:
        if self._messages:
            messages, self._messages = self._messages, []
            self.add_request({"messages": messages})

    @property
    def has_any(self) -> bool:
        return bool(self._count)

    def begin_member(self, is_first: bool) -> None:
        """Several members of one object may each tell the same conversation."""
        self._in_other_members = [] if is_first else list(self._in_object.values())
        self._in_object = {} if is_first else self._in_object

    def finish(self) -> None:
        self._complete += self._open.values()

    def threads(self) -> list[Thread]:
        """Take the threads that are complete."""
        threads, self._complete = self._complete, []
        return threads

    def _is_repeated(self, read: list[Message]) -> bool:
        own = _outline(read) if self._in_other_members else []
        return any(own == other[: len(own)] for other in self._in_other_members)

    def _add(
        self,
        request: Object,
        messages: list[Object],
        reported: dict[int, Object],
        items: list[bytes],
        read: list[Message],
    ) -> None:
        self._count += 1
        own = id_of([self._count, request])
        replies = [place for place, one in enumerate(read) if one.role == "assistant"]
        end = replies[-1] if replies else len(read)
        call = _Snapshot(
            id=own, source=Source(None, None, None), started=self._count, ended=self._count,
            thread=Thread(own, own, "conversation", self._name, ["times", "usage"]),
            messages=messages, reported=reported, trailing=len(read) - end - 1,
            reply=read[end] if replies else None,
        )  # fmt: skip
        call.system, call.history = self._reader.request(items)
        self._linker.latest = messages
        link = self._linker.link_for(call, [], None)
        if link and (start := _first_new(link, read)):
            _go_on(call, link, request, read, start)
        else:
            _extend(call, request, read, start := 0)
        call.system, call.history = self._reader.request(items[:end])
        self._open[call.thread.id], self._in_object[call.thread.id] = call.thread, _outline(read)
        self._linker.add(call)
        self._linker.grow(call, sum(map(len, items[start:])))
        list(self._linker.end(call))
        for oldest in self._linker.evict():
            if not oldest.followers:
                self._complete.append(self._open.pop(oldest.thread.id))
                self._in_object.pop(oldest.thread.id, None)


def _first_new(link: Link[_Snapshot], read: list[Message]) -> int:
    """The place of the first message that the earlier list did not have. 0 unless this list goes
    further: the lists of a data set often begin alike."""
    earlier = link.earlier
    if not link.is_after_reply:
        start = max((n for n, one in enumerate(read, 1) if is_summary(one)), default=0)
        replies = (n for n in range(start, len(read)) if read[n].role == "assistant")
        return next(replies, len(read)) if earlier.is_in_mid_task else start
    start = len(read) - sum(one.place == 0 for one in link.new)
    end = start + earlier.trailing
    is_further = end < len(read) and all(one.role != "assistant" for one in read[start:end])
    return end if is_further and link.is_consistent else 0


def _go_on(
    call: _Snapshot, link: Link[_Snapshot], request: Object, read: list[Message], start: int
) -> None:
    earlier, steps = link.earlier, link.earlier.thread.steps
    call.thread, call.previous, call.relation = earlier.thread, earlier, link.relation
    if not link.is_after_reply:
        at = NO_TIME + len(steps)
        steps += Compaction(at, []), Compaction(at, call.messages[:start])
    _extend(call, request, read, start)
    if link.is_after_reply and call.messages[:start] != earlier.messages:  # it was trimmed
        steps.append(Compaction(NO_TIME, call.messages))
    earlier.followers, earlier.messages = [call], []


def _extend(call: _Snapshot, request: Object, read: list[Message], start: int) -> None:
    """Add the steps of the messages from `start` on."""
    model, steps = as_text(request.get("model") or request.get("modelId")), call.thread.steps
    if any("inputTokens" in one for one in call.reported.values()):
        call.thread.lacks = ["times"]
    settings = {name: Raw(json.encode(request[name])) for name in request.keys() - HISTORY_NAMES}
    steps.append(Instructions(NO_TIME, [], offered_in(request), forces_a_tool(settings)))
    for _, group in groupby(enumerate(read), lambda pair: pair[1].role == "assistant"):
        placed = list(group)
        is_turn = begins_turn([one for _, one in placed])
        for place, one in placed[max(start - placed[0][0], 0) :]:
            message, at = call.messages[place], NO_TIME + len(steps)
            own = f"{call.thread.id}-{len(steps)}"
            if one.role == "assistant":
                fields = known({"output": message, "model": model or None})
                steps.append(Reply(at, own, fields | call.reported.get(place, {})))
            elif one.is_result:
                steps.append(Result(at, message))
            else:
                is_prompt = is_turn and message["role"] == "user"
                steps.append(Input(at, [message], own if is_prompt else None))


def _outline(read: list[Message]) -> list[int]:
    said = [one for one in read if one.role != "system"]
    return [one.loose for one in said[:1] + [one for one in said if one.role == "assistant"]]
