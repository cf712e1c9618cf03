"""A list of messages as a tree. The calls of a conversation share nearly all of their nodes, so
each message is read and summed only once."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, takewhile
from sys import getsizeof

from cachetools import LRUCache
from msgspec import Raw, Struct

from agents_devtools_collector.conversation.messages import (
    Content,
    Message,
    ToolCall,
    contents_of,
    definitions_of,
    digest,
    message_of,
    reply_in,
)
from agents_devtools_collector.store.expanding import Expander, is_splice

_GROUP = 16  # items of an inline list in one node
_ENTRIES_REMEMBERED = 100_000
_IS_OUR_REPLY = re.compile(rb'\{"role":"assistant","content":["n]').match  # with a text, or null


class History(Struct, frozen=True, eq=False, gc=False):
    children: "tuple[History | Message, ...]"
    seen: int  # equal only for nodes that also have the same shape
    loose: int  # the sum of its messages' digests, however they are grouped
    weighted: int  # the same, each times its place, so that their order counts
    tokens: float
    count: int
    replies: int  # how many of them are the model's
    has_references: bool
    height: int
    first: Message | None
    last: Message | None

    def __iter__(self) -> Iterator[Message]:
        if self.height == 1:
            return iter(self.children)  # type: ignore[arg-type]
        return chain.from_iterable(map(_forwards, self.children))

    def __reversed__(self) -> Iterator[Message]:
        if self.height == 1:
            return reversed(self.children)  # type: ignore[arg-type]
        return chain.from_iterable(map(_backwards, reversed(self.children)))

    @property
    def fingerprint(self) -> int:
        """Equal for lists of loosely equal messages, whatever the shape of their trees."""
        return self.weighted + self.loose

    def since_last_reply(self) -> list[Message]:
        return list(takewhile(lambda one: one.role != "assistant", reversed(self)))[::-1]

    def at(self, place: int) -> Message | None:
        for child in self.children:
            if place < (count := child.count if isinstance(child, History) else 1):
                return child.at(place) if isinstance(child, History) else child
            place -= count
        return None


def _forwards(child: History | Message) -> Iterable[Message]:
    return child if isinstance(child, History) else (child,)


def _backwards(child: History | Message) -> Iterable[Message]:
    return reversed(child) if isinstance(child, History) else (child,)


def history_of(children: Iterable[History | Message]) -> History:
    """No child may be empty."""
    children = tuple(children)
    loose = weighted = count = replies = height = 0
    tokens, refers, digests = 0.0, False, array("Q")
    for child in children:
        digests.append(child.seen)
        weighted += count * child.loose
        loose += child.loose
        tokens += child.tokens
        if isinstance(child, History):
            weighted += child.weighted
            count += child.count
            replies += child.replies
            refers |= child.has_references
            height = max(height, child.height)
        else:
            count += 1
            replies += child.role == "assistant"
            refers |= child.is_reference
    seen = digest(digests.tobytes())
    head, tail = (children[0], children[-1]) if children else (None, None)
    first = head.first if isinstance(head, History) else head
    last = tail.last if isinstance(tail, History) else tail
    return History(
        children, seen, loose, weighted, tokens, count, replies, refers, height + 1, first, last
    )


EMPTY = history_of(())
_shared = lru_cache(64)(history_of)  # many calls have one system prompt


def split_off_system(children: list[History | Message]) -> tuple[History, History]:
    """The system messages at the start, and the rest."""
    system: list[Message] = []
    while children:
        head = children[0]
        if isinstance(head, Message) and head.role == "system":
            system.append(head)
            del children[0]
        elif isinstance(head, History) and head.first and head.first.role == "system":
            children[:1] = head.children
        else:
            break
    return _shared(tuple(system)) if system else EMPTY, history_of(children)


def with_tool_names(messages: Iterable[Message]) -> Iterator[tuple[Message, str | None]]:
    """A result gives only the id of its call, and some providers use an id again."""
    asked: dict[str, str] = {}
    for one in messages:
        if one.tools:
            asked.update(zip(one.ids, one.tools, strict=True))
            asked[""] = one.tools[0] if len(set(one.tools)) == 1 else ""
        call_id = one.ids[0] if one.ids else ""
        yield one, one.name or (asked.get(call_id) or None if one.role == "tool" else None)


class InlineReader:
    """Reads the items of a request as it arrives, and keeps none of their text."""

    def __init__(self) -> None:
        # An empty list for each new digest, for us to fill. A cache of cachetools is much slower.
        self._items: Callable[[int], list[Message]] = lru_cache(2_000)(lambda _: [])
        self._groups: LRUCache[int, History] = LRUCache(2_000)

    def request(self, items: Sequence[bytes | Raw]) -> tuple[History, History]:
        """Its system messages and its history. The first item often changes, so no group has it."""
        children: list[History | Message] = [*self.messages(items[0])] if items else []
        if len(items) < 2:
            return split_off_system(children)
        end = len(items) - (len(items) - 1) % _GROUP
        for start in range(1, end, _GROUP):
            group = items[start : start + _GROUP]
            if (node := self._groups.get(key := digest(b",".join(group)))) is None:
                node = history_of(one for item in group for one in self.messages(item))
                self._groups[key] = node
            children.append(node)
        for item in items[end:]:
            children += self.messages(item)
        return split_off_system(children)

    def messages(self, item: bytes | Raw) -> list[Message]:
        if not (found := self._items(exact := digest(item))):
            for place, one in enumerate(contents_of(item)):
                found.append(message_of(one, exact, b"", place))
        return found

    def reply(self, output: Raw) -> tuple[Message, tuple[ToolCall, ...]] | None:
        """A call's reply, and the tools that it asks for. The next call most likely sends it back
        as it is, so it is read once for both."""
        if not _IS_OUR_REPLY(text := bytes(output)) or b'"parts"' in text:
            return (message_of(read), read.calls) if (read := reply_in(output)) else None
        found = self._items(exact := digest(text))
        if found and not found[0].tools:
            return found[0], ()
        [read] = contents_of(text)
        if not found:
            found.append(message_of(read, exact))
        return found[0], read.calls


class StoredReader:
    """Reads values that refer to blobs. The tree follows the blobs."""

    def __init__(self, expander: Expander) -> None:
        self.expander = expander
        # What each entry of a list adds to it: messages, or the node of a splice.
        self._entries: dict[tuple[bytes, bool], list[History | Message]] = {}
        self.tools = lru_cache(256)(lambda value: history_of(self.children(value, True)))
        # A system prompt is wanted several times, and so is any text that differs.
        self._contents: LRUCache[tuple[bytes, bool], list[str]] = LRUCache(
            48_000_000, lambda texts: min(sum(map(getsizeof, texts)) + 200, 48_000_000)
        )

    def children(self, value: bytes, of_tools: bool = False) -> list[History | Message]:
        if (entries := self.expander.entries(value)) is None:
            return self._messages(value, of_tools)
        if len(self._entries) > _ENTRIES_REMEMBERED:
            self._entries.clear()
        children: list[History | Message] = []
        for entry in entries:
            if (found := self._entries.get((entry, of_tools))) is None:
                read = self._spliced if is_splice(entry) else self._messages
                found = self._entries[entry, of_tools] = read(entry, of_tools)
            children += found
        return children

    def _spliced(self, splice: bytes, of_tools: bool) -> list[History | Message]:
        return [history_of(inner)] if (inner := self.children(splice, of_tools)) else []

    def _messages(self, item: bytes, of_tools: bool) -> list[History | Message]:
        read = enumerate(self._read(item, of_tools))
        return [message_of(one, digest(item), item, place) for place, one in read]

    def text_of(self, message: Message) -> str:
        key = message.item, message.role == "tools"
        if (texts := self._contents.get(key)) is None:
            texts = self._contents[key] = [one.text for one in self._read(*key)]
        return texts[message.place]

    def _read(self, item: bytes, of_tools: bool) -> list[Content]:
        return (definitions_of if of_tools else contents_of)(self.expander.built(item))
